version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forcetypeassert
    - gocritic
    - gosec
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # The layers of docs/architecture.md. Each may import, of irin's own packages, only those that it lists.
    depguard:
      rules:
        base:
          list-mode: lax
          files: ["${base-path}/internal/base/**", "!$test"]
          deny: &irin [{pkg: github.com/irin/irin/, desc: it is not in a layer that this one may use}]
          allow: [&base github.com/irin/irin/internal/base/]
        formats:
          list-mode: lax
          files: ["${base-path}/{chain,directive,fence,guard}/**", "!$test"]
          deny: *irin
          allow:
            - *base
            - &chain github.com/irin/irin/chain
            - &directive github.com/irin/irin/directive
            - &fence github.com/irin/irin/fence
            - &guard github.com/irin/irin/guard
        rules:
          list-mode: lax
          files: ["${base-path}/internal/{fault,rules}/**", "!$test"]
          deny: *irin
          allow: [*base, *chain, *directive, *fence, *guard,
            &fault github.com/irin/irin/internal/fault, &rules github.com/irin/irin/internal/rules]
        client:
          list-mode: lax
          files: ["${base-path}/client/**", "!$test"]
          deny: *irin
          allow: [*base, *chain, *directive, *fence, *guard, *fault, github.com/irin/irin/internal/rules/record]
        engine:
          list-mode: lax
          files: ["${base-path}/internal/engine/**", "!$test"]
          deny: *irin
          allow: [*base, *chain, *directive, *fence, *guard, *fault, *rules,
            &engine github.com/irin/irin/internal/engine/, &verify github.com/irin/irin/verify]
        verify: # It opens no store. An audit keeps its tables in a temporary index.
          list-mode: lax
          files: ["${base-path}/verify/**", "!$test"]
          deny: *irin
          allow: [*base, *chain, *directive, *fence, *guard, *fault, *rules, github.com/irin/irin/internal/engine/index]
        hand:
          list-mode: lax
          files: ["${base-path}/internal/{hand,producer}/**", "!$test"]
          deny: *irin
          allow: [*base, *chain, *directive, *fence, *guard, *fault, *rules,
            &client github.com/irin/irin/client, &hand github.com/irin/irin/internal/hand/]
        witness: # It reaches the log only through operations.
          list-mode: lax
          files: ["${base-path}/internal/witness/**", "!$test"]
          deny: *irin
          allow: [*base, *fault, *client, *verify]
        service:
          list-mode: lax
          files: ["${base-path}/internal/service/**", "!$test"]
          deny: *irin
          allow: [*base, *chain, *directive, *fence, *guard, *fault, *rules, *client, *engine, *verify,
            github.com/irin/irin/internal/hand/sandbox]
        report:
          list-mode: lax
          files: ["${base-path}/internal/report/**", "!$test"]
          deny: *irin
          allow: [*base, *chain, *directive, *fence, *guard, *fault, *rules, *client, *engine, *verify,
            &service github.com/irin/irin/internal/service]
        serve: # It reaches the store only through the service, which authorises each request.
          list-mode: lax
          files: ["${base-path}/internal/serve/**", "!$test"]
          deny: *irin
          allow: [*base, *chain, *directive, *fence, *guard, *fault, *rules, *client, *hand, *service, *verify,
            github.com/irin/irin/internal/serve/, github.com/irin/irin/internal/witness]
        irin-starts-fast:
          files: ["${base-path}/{chain,client,cmd/irin,directive,fence,guard,internal,verify}/**", "!$test",
            "!${base-path}/internal/{cli/irind,engine/postgres,serve,testkit}/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/cli/irind, desc: only irind links it}
            - {pkg: github.com/irin/irin/internal/engine/postgres, desc: only irind links it}
            - {pkg: github.com/irin/irin/internal/serve$, desc: only irind links it}
            - {pkg: github.com/irin/irin/internal/serve/, desc: only irind links it}
            - {pkg: github.com/jackc, desc: only irind links it}
            - {pkg: github.com/modelcontextprotocol, desc: only irind links it}
            - {pkg: github.com/prometheus, desc: only irind links it}
        pure:
          files: ["${base-path}/{guard,internal/rules}/**", "!$test"]
          deny:
            - {pkg: os, desc: a decision is given all its facts}
            - {pkg: net, desc: a decision is given all its facts}
            - {pkg: crypto/rand, desc: a decision is given all its facts}
            - {pkg: math/rand, desc: a decision is given all its facts}
            - {pkg: github.com/irin/irin/internal/base/clock, desc: a decision is given all its facts}
            - {pkg: github.com/irin/irin/internal/base/durable, desc: a decision is given all its facts}
        product:
          files: ["${base-path}/{chain,client,cmd,directive,fence,guard,internal,verify}/**", "!$test", "!${base-path}/internal/testkit/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/testkit, desc: it is for tests}
    errcheck:
      exclude-functions:
        - (*os.File).Close # of a file that was only read; writers check theirs
        - (io.Closer).Close
        - (*github.com/irin/irin/chain.Snapshot).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      default-signifies-exhaustive: true
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # sizes and counts are int64 throughout, and bounded by 2^53
        - G204 # running the commands that users name is the product
        - G304 # as is reading the files that they name
        - G702 # G204 again
        - G703 # G304 again
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - path: internal/rules/record/
        linters: [revive]
        text: 'method \w+\.(Kind|Files) should have comment'
      - path: internal/hand/sandbox/
        linters: [gosec]
        text: G103 # system calls take pointers
      - path: _test\.go|internal/testkit/
        linters: [gosec]
        text: G(301|302|306|404) # tests make loose files on purpose, and want chance that repeats
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/irin/irin]
