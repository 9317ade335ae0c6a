package ops

import (
	"cmp"
	"context"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/spend"
	"github.com/irin/irin/internal/store"
)

func init() {
	handle(api.ListSettings, oneRow, (*Local).listSettings)
	handleWrite(api.SetConfig, oneRow, (*Local).setConfig, replaySetting)
}

// listSettings returns every setting.
func (l *Local) listSettings(context.Context, api.Empty) (out api.List[api.Setting], err error) {
	err = l.store.View(func(tx *store.Tx) error {
		out.Items = nil
		for _, s := range settings.All() {
			out.Items = append(out.Items, describeSetting(tx, s))
		}
		return nil
	})
	return out, err
}

func describeSetting(tx *store.Tx, s settings.Setting) api.Setting {
	return api.Setting{Key: s.Key, Value: settings.Get(tx, s.Key), Default: s.Default, About: s.About}
}

// setConfig changes a setting, and writes nothing if it has that value.
func (l *Local) setConfig(ctx context.Context, req api.SetRequest) (out api.Setting, err error) {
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

func replaySetting(_ *Local, tx *store.Tx, req api.SetRequest, _ access.Span) (api.Setting, error) {
	setting, _ := settings.Find(req.Key)
	return describeSetting(tx, setting), nil
}
