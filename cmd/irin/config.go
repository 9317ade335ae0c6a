package main

import (
	"cmp"

	"github.com/irin/irin/client"
)

var configCommand = &command{
	Name:    "config",
	Summary: "see and change the settings, which are on the chain",
	Sub: []*command{{
		Name:    "list",
		Summary: "list every setting",
		Example: "irin config list",
		Run: connected(func(s *session) error {
			list, err := client.ListSettings.Do(s.Ctx, s.ops, client.Empty{})
			if err != nil {
				return err
			}
			return settingColumns.print(s, list.Items)
		}),
	}, {
		Name:    "set",
		Args:    "KEY VALUE",
		Summary: "change a setting; an empty value restores its default",
		Example: "irin config set canary_tenant acme",
		Run: connected(func(s *session) error {
			setting, err := client.SetConfig.Do(s.Ctx, s.ops, client.SetRequest{Key: s.Arg(0), Value: s.Arg(1)})
			if err != nil {
				return err
			}
			if setting.Disarmed {
				s.Notef("that loosens what was armed, so the producer is disarmed until `irin arm`")
			}
			return s.say(setting, "%s is %s", setting.Key, cmp.Or(setting.Value, "not set"))
		}),
	}},
}

var settingColumns = columns[client.Setting]{"KEY,VALUE,MEANING", func(s client.Setting) []string {
	return []string{s.Key, cmp.Or(s.Value, "-"), s.About}
}}
