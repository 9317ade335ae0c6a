package service

import (
	"context"
	"io"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/backup"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/docs"
)

func init() {
	handle(client.ReadChain, megabytes, (*Local).readChain)
	handle(client.CopyMemory, megabytes, (*Local).copyMemory)
}

// readChain returns bytes of the store's chain, or of one in its archive.
func (l *Local) readChain(_ context.Context, req client.ChainRequest) (out client.ChainPart, err error) {
	if req.Offset < 0 || req.Limit < 1 || req.Limit > client.MaxChainPart {
		return out, fault.Errorf(fault.OutOfRange, "the offset cannot be negative, and the limit must be 1 to %d", client.MaxChainPart)
	}
	if l.store.ChainOnly() {
		return out, store.ErrChainOnly
	}
	// This admits the caller, and brings a mirror up to date.
	if err := l.store.View(func(*store.Tx) error { return nil }); err != nil {
		return out, err
	}
	part, err := backup.Folder(l.store.Dir).Chain(backup.Want{Log: req.LogID, From: req.Offset})
	if err != nil {
		return out, err
	}
	defer part.Close()
	out = client.ChainPart{LogID: part.Log, Size: part.End, Archived: part.Archived}
	out.Data, err = io.ReadAll(io.LimitReader(part, req.Limit))
	return out, err
}

// getArchived opens an evidence file of a closed log.
func (l *Local) getArchived(req client.Download) (io.ReadCloser, error) {
	if req != (client.Download{File: req.File, LogID: req.LogID}) || l.ownTenant() != "" || l.store.ChainOnly() {
		return nil, fault.Errorf(fault.Forbidden, "only the operator and auditors read a closed log's files, and by their hash alone")
	}
	if err := l.store.View(func(*store.Tx) error { return nil }); err != nil {
		return nil, err
	}
	dir := backup.Folder(l.store.Dir).Archived(req.LogID)
	if dir == "" {
		return nil, fault.Errorf(fault.NotFound, "the store's archive does not have the log %s", req.LogID)
	}
	file, err := blob.Evidence.In(dir).Open(req.File)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// copyMemory returns the file of a text that has not been rejected.
func (l *Local) copyMemory(_ context.Context, req client.CopyMemoryRequest) (out client.MemoryFile, err error) {
	if l.store.ChainOnly() {
		return out, store.ErrChainOnly
	}
	err = l.store.View(func(tx *store.Tx) error {
		if kept, _ := docs.KeepsText(tx, req.SHA256); !kept {
			return fault.Errorf(fault.NotFound, "no text with the hash %s is pending or approved", req.SHA256)
		}
		return nil
	})
	if err != nil {
		return out, err
	}
	file, err := l.memories().OpenHash(req.SHA256)
	if err != nil {
		return out, err
	}
	defer file.Close()
	out.Data, err = io.ReadAll(file)
	return out, err
}
