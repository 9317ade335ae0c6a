package postgres

import (
	"context"
	"encoding/hex"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/irin/irin/chain"
)

// An announcement is the name of the server that has committed. Where there are synchronous standbys,
// it is sent once they have confirmed, and adds the hash of the last line, which saves the other
// servers from having that confirmed again. Announcements only save time, so none has to arrive.
const (
	notify = `SELECT pg_notify($1, $2)`

	// announceWait allows for an announcement that is on its way when the next writer gets the lock.
	announceWait = 20 * time.Millisecond
	// keptAnnouncements is how many hashes can wait for a round.
	keptAnnouncements = 256
)

// channel names where the log's commits are announced. A name has at most 63 bytes.
func (db *database) channel() string { return "irin_" + hex.EncodeToString(db.log[:16]) }

func (db *database) announceConfirmed(line chain.Hash) {
	ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout)
	defer cancel()
	_, _ = db.side.Exec(ctx, notify, db.channel(), db.name+" "+line.String())
}

// heardConfirmed reports whether another server announces that the standbys have a line.
func (db *database) heardConfirmed(line chain.Hash) bool {
	for giveUp, want := time.After(announceWait), line.String(); ; {
		select {
		case heard := <-db.heard:
			if heard == want {
				return true
			}
		case <-giveUp:
			return false
		}
	}
}

// listen passes on other servers' announcements until its connection fails.
func (db *database) listen(ctx context.Context, announced chan<- struct{}) {
	conn, err := pgx.ConnectConfig(ctx, db.rounds.Config().ConnConfig)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, `LISTEN `+db.channel()); err != nil {
		return
	}
	for {
		heard, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		name, line, confirmed := strings.Cut(heard.Payload, " ")
		if name == db.name {
			continue
		}
		if confirmed {
			offer(db.heard, line)
		}
		offer(announced, struct{}{})
	}
}

// offer sends a value unless the channel is full.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
