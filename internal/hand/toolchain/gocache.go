package toolchain

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/cache"
)

// GoCacheArg is the first argument with which go starts this executable, which must then call [ServeGoCache].
const GoCacheArg = "go-build-cache"

// The messages are those of `go doc cmd/go/internal/cacheprog`.
type (
	goRequest struct {
		ID       int64
		Command  string
		ActionID cache.ActionID
		BodySize int64
	}
	goResponse struct {
		ID            int64
		Err           string    `json:",omitzero"`
		KnownCommands []string  `json:",omitzero"`
		Miss          bool      `json:",omitzero"`
		OutputID      []byte    `json:",omitzero"`
		Size          int64     `json:",omitzero"`
		Time          time.Time `json:",omitzero"`
		DiskPath      string    `json:",omitzero"`
	}
)

// ServeGoCache is Go's build cache inside a sandbox. It finds entries in the user's own cache, which it
// cannot write, and keeps new ones in the sandbox's home folder. So builds start warm, and no command
// can plant anything for another.
func ServeGoCache(usersCache string, requests io.Reader, responses io.Writer) error {
	dir := filepath.Join(os.Getenv("HOME"), ".cache", "go-build")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	own, err := cache.Open(dir)
	if err != nil {
		return err
	}
	layers := []*cache.Cache{own}
	if warm, err := cache.Open(usersCache); err == nil { // it fails after `go clean -cache`
		layers = append(layers, warm)
	}
	in, out := jsontext.NewDecoder(requests), jsontext.NewEncoder(responses)
	response := goResponse{KnownCommands: []string{"get", "put"}}
	for {
		if err := json.MarshalEncode(out, response); err != nil {
			return err
		}
		var req goRequest
		var body []byte
		err := json.UnmarshalDecode(in, &req)
		if err == nil && req.BodySize > 0 {
			err = json.UnmarshalDecode(in, &body)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("read go's request: %w", err)
		case req.Command == "put":
			response = putEntry(own, req.ActionID, body)
		default:
			response = getEntry(layers, req.ActionID)
		}
		response.ID = req.ID
	}
}

func getEntry(layers []*cache.Cache, id cache.ActionID) goResponse {
	for _, layer := range layers {
		if file, entry, err := layer.GetFile(id); err == nil {
			return goResponse{OutputID: entry.OutputID[:], Size: entry.Size, Time: entry.Time, DiskPath: file}
		}
	}
	return goResponse{Miss: true}
}

func putEntry(own *cache.Cache, id cache.ActionID, body []byte) goResponse {
	output, _, err := own.PutNoVerify(id, bytes.NewReader(body))
	if err != nil {
		return goResponse{Err: err.Error()}
	}
	return goResponse{DiskPath: own.OutputFile(output)}
}
