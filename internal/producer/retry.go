package producer

import (
	"context"

	"github.com/irin/irin/client"
)

// outlast makes a request between council calls. A producer that is to go on waits for a store that is
// busy or cannot write, as when the log key's agent is away.
func outlast[T any](ctx context.Context, p *Producer, undone string, request func(context.Context) (T, error)) (T, error) {
	if p.once {
		return request(ctx)
	}
	return retry(ctx, p, undone, func(try context.Context) (T, error) {
		try, cancel := context.WithCancel(try) // Nothing is paid for, so a shutdown need not wait for the answer.
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		return request(try)
	})
}

// insist makes a request on which a paid reply depends, and so goes on for a while after ctx has ended.
func insist[T any](ctx context.Context, p *Producer, undone string, request func(context.Context) (T, error)) (T, error) {
	window, done := client.RetryWindow(ctx, client.RetryPatience)
	defer done()
	return retry(window, p, undone, request)
}

// retry is [client.Retry] with one warning.
func retry[T any](window context.Context, p *Producer, undone string, request func(context.Context) (T, error)) (T, error) {
	warned := false
	return client.Retry(window, func(ctx context.Context) (T, error) {
		answer, err := request(ctx)
		if client.Temporary(err) && !warned {
			warned = true
			p.Warn("%s yet, and that is being tried again: %v", undone, err)
		}
		return answer, err
	})
}
