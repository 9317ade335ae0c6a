package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/rules/record"
)

// spool copies r to a nameless file, and returns that with its size.
func spool(r io.Reader) (*os.File, int64, error) {
	file, err := durable.Nameless()
	if err != nil {
		return nil, 0, err
	}
	size, err := io.Copy(file, io.LimitReader(r, record.MaxEvidence+1))
	if err == nil && size > record.MaxEvidence {
		err = record.ErrFileTooLarge
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

// upload spools the content, so that it can be sent again.
func (c *Client) upload(ctx context.Context, op *Spec, req *Upload, kept *record.File) error {
	request, err := encode(req)
	if err != nil {
		return err
	}
	file, size, err := spool(req.Content)
	if err != nil {
		return err
	}
	defer file.Close()
	header := http.Header{RequestHeader: {string(request)}, "Content-Type": {"application/octet-stream"}}
	err = c.repeat(ctx, func() error {
		response, err := c.post(ctx, op.Path, header, io.NewSectionReader(file, 0, size))
		if err != nil {
			return err
		}
		return decode(response, kept, smallAnswer)
	})
	if err != nil {
		return err
	}
	// A worker key may sign this hash, so it is not taken on the server's word.
	return kept.Verify(io.NewSectionReader(file, 0, size))
}

// download hands nothing on before all of it has been checked.
func (c *Client) download(ctx context.Context, op *Spec, req *Download, content *io.ReadCloser) error {
	body, err := encode(req)
	if err != nil {
		return err
	}
	var file *os.File
	err = c.repeat(ctx, func() error {
		response, err := c.post(ctx, op.Path, http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Close()
		if file, _, err = spool(response); errors.Is(err, io.ErrUnexpectedEOF) {
			return lost{err}
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := req.File.Verify(io.NewSectionReader(file, 0, req.File.Size+1)); err != nil {
		return errors.Join(err, file.Close())
	}
	*content = file
	return nil
}
