# No cgo, and none of urfave/cli's Markdown support: both cost start-up time on every command.
BUILD = CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs
TESTFLAGS ?=

.PHONY: build test lint demo verify runtime-status bench dist clean

build:
	$(BUILD) -o bin/ ./cmd/...

# The tests build and run the real binaries, which Go's test cache cannot see into.
test:
	go test -count=1 $(TESTFLAGS) ./...

lint:
	go vet ./...
	golangci-lint run ./...
	cd scripts/bench && GOOS=linux go vet ./... && GOOS=linux golangci-lint run ./...
	shellcheck .ci/run scripts/*.sh examples/*.sh

demo: build
	PATH="$(CURDIR)/bin:$$PATH" scripts/demo.sh

verify: build
	PATH="$(CURDIR)/bin:$$PATH" scripts/verify.sh

runtime-status: build
	@PATH="$(CURDIR)/bin:$$PATH" scripts/runtime-status.sh

bench: build
	PATH="$(CURDIR)/bin:$$PATH" scripts/bench.sh $(BENCHFLAGS)

dist:
	scripts/dist.sh

clean:
	rm -rf bin dist
