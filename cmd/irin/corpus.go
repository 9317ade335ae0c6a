package main

import (
	"io"
	"os"
	"path/filepath"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

type caseResult struct {
	OK      bool   `json:"ok"`
	File    string `json:"file"`
	Name    string `json:"name"`
	Message string `json:"message,omitzero"`
}

func runCorpus(s *session) error {
	results, err := s.runCases()
	if err != nil {
		return err
	}
	failed := 0
	for _, r := range results {
		if !r.OK {
			failed++
		}
		if !r.OK || s.On("json") {
			if err := s.say(r, "%s: %s: %s", r.File, r.Name, r.Message); err != nil {
				return err
			}
		}
	}
	if failed > 0 {
		return fault.Errorf(fault.CorpusMismatch, "the fence disagrees with %d of %s", failed, text.Count(len(results), "case"))
	}
	if !s.On("json") {
		s.Printf("the fence agrees with all %s", text.Count(len(results), "case"))
	}
	return nil
}

func (s *session) runCases() (results []caseResult, err error) {
	defer thrifty()()
	run := func(name string, r io.Reader) error {
		cases, err := fence.ReadCorpus(r)
		if err != nil {
			return fault.Classify(fence.Place{Source: name}.Wrap(err)).WithHint("`irin fence corpus --help` gives the format.")
		}
		for _, c := range cases {
			result := caseResult{OK: true, File: name, Name: c.Name}
			if err := c.Run(); err != nil {
				result.OK, result.Message = false, err.Error()
			}
			results = append(results, result)
		}
		return nil
	}
	for _, arg := range s.Args {
		paths, err := corpusFiles(arg)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if err := s.readFrom(path, run); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

func corpusFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Reading it gives the better message.
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if err == nil && len(files) == 0 {
		err = &fence.Error{Code: fence.EmptyInput, Message: path + " holds no *.json file"}
	}
	return files, err
}
