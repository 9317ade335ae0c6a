package main

import (
	"os"
	"strings"

	"github.com/irin/irin/client"
)

var handleFlag = flag{Name: "handle", Env: "IRIN_HANDLE", Usage: "the secret `HANDLE` that the claim gave"}

// workTarget returns the directive that the argument names, or else IRIN_ID.
func (s *session) workTarget() (client.Target, error) {
	target := s.target()
	if len(s.Args) == 0 {
		target.ID = os.Getenv("IRIN_ID")
	}
	if target.ID == "" {
		return target, s.Usage("no directive is named: give its ID, or set IRIN_ID")
	}
	return target, nil
}

func (s *session) hold() (client.Hold, error) {
	target, err := s.workTarget()
	if err == nil && s.String("handle") == "" {
		err = s.Usage("no handle is given: pass --handle, or set IRIN_HANDLE")
	}
	return client.Hold{Target: target, Handle: s.String("handle")}, err
}

// shownHandle returns IRIN_HANDLE if it goes with the ID. A worker's token reads no run without it.
func (s *session) shownHandle(id string) string {
	if s.remote() && id != "" && strings.HasPrefix(os.Getenv("IRIN_ID"), id) {
		return os.Getenv("IRIN_HANDLE")
	}
	return ""
}
