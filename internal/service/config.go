package service

import (
	"cmp"
	"context"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/spend"
)

func init() {
	handle(client.ListSettings, oneRow, (*Local).listSettings)
	handleWrite(client.SetConfig, oneRow, (*Local).setConfig, replaySetting)
}

// listSettings returns every setting.
func (l *Local) listSettings(context.Context, client.Empty) (out client.List[client.Setting], err error) {
	err = l.store.View(func(tx *store.Tx) error {
		out.Items = nil
		for _, s := range settings.All() {
			out.Items = append(out.Items, describeSetting(tx, s))
		}
		return nil
	})
	return out, err
}

func describeSetting(tx *store.Tx, s settings.Setting) client.Setting {
	return client.Setting{Key: s.Key, Value: settings.Get(tx, s.Key), Default: s.Default, About: s.About}
}

// setConfig changes a setting, and writes nothing if it has that value.
func (l *Local) setConfig(ctx context.Context, req client.SetRequest) (out client.Setting, err error) {
	config := &record.Config{Key: req.Key, Value: req.Value}
	if err := settings.CheckConfig(config); err != nil {
		return out, err
	}
	setting, _ := settings.Find(req.Key)
	err = l.update(ctx, func(tx *store.Tx) (err error) {
		before := spend.Load(tx)
		if settings.Get(tx, req.Key) != cmp.Or(req.Value, setting.Default) {
			err = tx.Add(config)
		}
		out = describeSetting(tx, setting)
		out.Disarmed = before.Armed(tx.Now) && spend.Load(tx).Arm != before.Arm
		return err
	})
	return out, err
}

func replaySetting(_ *Local, tx *store.Tx, req client.SetRequest, _ access.Span) (client.Setting, error) {
	setting, _ := settings.Find(req.Key)
	return describeSetting(tx, setting), nil
}
