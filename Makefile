# No cgo, and none of urfave/cli's Markdown support: both cost start-up time on every command.
BUILD = CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs
TESTFLAGS ?=
PACKAGES ?= ./...

.PHONY: build test test-agents test-sdks test-witnesses lint demo verify runtime-status bench dist clean

build:
	$(BUILD) -o bin/ ./cmd/...

# The tests build and run the real binaries, which Go's test cache cannot see into.
test:
	go test -count=1 $(TESTFLAGS) $(PACKAGES)

# The real coding agents, from npm, against a scripted model.
test-agents:
	agents=$$(scripts/install-agents.sh) && IRIN_TEST_AGENTS=$$agents go test -count=1 $(TESTFLAGS) ./test/agents

# The providers' own SDKs, through the gateway. Two are so large that optimising them takes a minute.
test-sdks:
	go -C test/sdks test -count=1 $(TESTFLAGS) -vet=off -gcflags='github.com/openai/...=-N -l' -gcflags='github.com/anthropics/...=-N -l' ./...

# The real litewitness and omniwitness. Most of their build is SQLite, which need not be optimised.
test-witnesses:
	CGO_ENABLED=0 go -C test/witnesses build -trimpath -ldflags='-s -w' -gcflags='modernc.org/...=-N -l -dwarf=false' -o '$(CURDIR)/bin/witnesses/' tool
	IRIN_TEST_WITNESSES='$(CURDIR)/bin/witnesses' go -C test/witnesses test -count=1 $(TESTFLAGS) -vet=off ./...

lint:
	go vet ./...
	golangci-lint run ./...
	cd scripts/bench && GOOS=linux go vet ./... && GOOS=linux golangci-lint run ./...
	shellcheck .ci/run scripts/*.sh examples/*.sh

demo: build
	$(BUILD) -o bin/demo/ ./scripts/toy
	PATH="$(CURDIR)/bin:$(CURDIR)/bin/demo:$$PATH" scripts/demo.sh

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
