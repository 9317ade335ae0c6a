package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/irin/irin/client"
)

// batchSize is how many calls irind gets in a request, and how many commands beanstalkd gets before any is answered.
const batchSize = 50

// batchCycle is [cycle] for several directives, with one call for each in each of the three requests.
func batchCycle(ctx context.Context, producer, worker client.Conn, tenant string, signed [][]byte) error {
	_, err := sendBatch(ctx, producer, client.Append.Op, len(signed), func(i int) client.AppendRequest { return appendRequest(signed[i]) })
	if err != nil {
		return err
	}
	claimed, err := sendBatch(ctx, worker, client.Claim.Op, len(signed), func(int) client.ClaimRequest { return claimRequest(tenant, "", 1) })
	if err != nil {
		return err
	}
	_, err = sendBatch(ctx, worker, client.Ack.Op, len(signed), func(i int) client.AckRequest { return ackRequest(claimed[i].Entries[0].Row.Hold()) })
	return err
}

func sendBatch[Request, Answer any](ctx context.Context, conn client.Conn, op client.Op[Request, Answer], n int, request func(int) Request) ([]Answer, error) {
	batch, promises, answers := client.Batch{Minimal: true}, make([]client.Promise[Answer], n), make([]Answer, n)
	for i := range n {
		promises[i] = op.Add(&batch, request(i))
	}
	err := batch.Send(ctx, conn)
	for i := 0; i < n && err == nil; i++ {
		answers[i], err = promises[i].Result()
	}
	return answers, err
}

// A pipeline speaks beanstalkd's protocol, and writes several commands at once before it reads their answers.
type pipeline struct {
	conn    net.Conn
	answers *bufio.Reader
}

func newPipeline(conn net.Conn, tube string) (*pipeline, error) {
	p := &pipeline{conn, bufio.NewReaderSize(conn, 64<<10)}
	for _, step := range [][2]string{{"use " + tube, "USING"}, {"watch " + tube, "WATCHING"}, {"ignore default", "WATCHING"}} {
		if _, err := p.send(1, step[1], func(int) string { return step[0] }); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// cycle puts the jobs, then reserves as many, and then deletes those.
func (p *pipeline) cycle(jobs [][]byte) error {
	if _, err := p.send(len(jobs), "INSERTED", func(i int) string { return fmt.Sprintf("put 0 0 300 %d\r\n%s", len(jobs[i]), jobs[i]) }); err != nil {
		return err
	}
	reserved, err := p.send(len(jobs), "RESERVED", func(int) string { return "reserve-with-timeout 0" })
	if err != nil {
		return err
	}
	_, err = p.send(len(jobs), "DELETED", func(i int) string { return "delete " + reserved[i][1] })
	return err
}

// send returns the words of each command's answer, of which the first must be want.
func (p *pipeline) send(n int, want string, command func(int) string) ([][]string, error) {
	var commands bytes.Buffer
	for i := range n {
		commands.WriteString(command(i) + "\r\n")
	}
	if _, err := commands.WriteTo(p.conn); err != nil {
		return nil, err
	}
	answers := make([][]string, n)
	for i := range answers {
		line, err := p.answers.ReadString('\n')
		if answers[i] = strings.Fields(line); err != nil || len(answers[i]) == 0 || answers[i][0] != want {
			return nil, fmt.Errorf("beanstalkd answered %q, not %s: %v", line, want, err) //nolint:errorlint // It may be nil.
		}
		if want == "RESERVED" {
			size, _ := strconv.Atoi(answers[i][len(answers[i])-1])
			if _, err := p.answers.Discard(size + len("\r\n")); err != nil {
				return nil, err
			}
		}
	}
	return answers, nil
}
