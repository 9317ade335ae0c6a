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
    # The layers of docs/architecture.md. Each rule adds a layer to those before it, and denies them all the next.
    depguard:
      rules:
        plumbing:
          files: ["!$test", &plumbing "${base-path}/internal/{canon,clock,durable,jobcontrol,parallel,secret,sig,startup,table,text}/**"]
          deny:
            - {pkg: github.com/irin/irin/chain, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/fence, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/guard, desc: it is in a later layer}
        public:
          files: [*plumbing, "!$test",
            &public "${base-path}/{chain,fence,guard}/**"]
          deny:
            - {pkg: github.com/irin/irin/directive, desc: it is in a later layer}
        directive:
          files: [*plumbing, *public, "!$test",
            &directive "${base-path}/directive/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/api, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/record, desc: it is in a later layer}
        shapes:
          files: [*plumbing, *public, *directive, "!$test",
            &shapes "${base-path}/internal/{api,record,retry}/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/rules, desc: it is in a later layer}
        rules:
          files: [*plumbing, *public, *directive, *shapes, "!$test",
            &rules "${base-path}/internal/rules/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/confine, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/evidence, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/index, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/keyfile, desc: it is in a later layer}
        files:
          files: [*plumbing, *public, *directive, *shapes, *rules, "!$test",
            &files "${base-path}/internal/{confine,evidence,index,keyfile}/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/store, desc: it is in a later layer}
        store:
          files: [*plumbing, *public, *directive, *shapes, *rules, *files, "!$test",
            &store "${base-path}/internal/store/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/audit, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/proof, desc: it is in a later layer}
        proofs:
          files: [*plumbing, *public, *directive, *shapes, *rules, *files, *store, "!$test",
            &proofs "${base-path}/internal/{audit,proof}/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/client, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/ops, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/recovery, desc: it is in a later layer}
        operations:
          files: [*plumbing, *public, *directive, *shapes, *rules, *files, *store, *proofs, "!$test",
            &operations "${base-path}/internal/{client,ops,recovery}/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/producer, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/report, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/supervise, desc: it is in a later layer}
        loops:
          files: [*plumbing, *public, *directive, *shapes, *rules, *files, *store, *proofs, *operations, "!$test",
            &loops "${base-path}/internal/{producer,report,supervise}/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/cmdline, desc: it is in a later layer}
        cmdline:
          files: [*plumbing, *public, *directive, *shapes, *rules, *files, *store, *proofs, *operations, *loops, "!$test",
            &cmdline "${base-path}/internal/cmdline/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/mcp, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/postgres, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/server, desc: it is in a later layer}
        irin-starts-fast:
          files: ["${base-path}/{chain,cmd/irin,directive,fence,guard,internal}/**", "!$test",
            "!${base-path}/internal/{mcp,postgres,server,testkit}/**"]
          deny:
            - {pkg: github.com/irin/irin/internal/mcp, desc: only irind links it}
            - {pkg: github.com/irin/irin/internal/postgres, desc: only irind links it}
            - {pkg: github.com/irin/irin/internal/server, desc: only irind links it}
            - {pkg: github.com/jackc, desc: only irind links it}
            - {pkg: github.com/modelcontextprotocol, desc: only irind links it}
            - {pkg: github.com/prometheus, desc: only irind links it}
        pure:
          files: [*rules, "${base-path}/guard/**", "!$test"]
          deny:
            - {pkg: os, desc: a decision is given all its facts}
            - {pkg: net, desc: a decision is given all its facts}
            - {pkg: crypto/rand, desc: a decision is given all its facts}
            - {pkg: math/rand, desc: a decision is given all its facts}
            - {pkg: github.com/irin/irin/internal/clock, desc: a decision is given all its facts}
            - {pkg: github.com/irin/irin/internal/durable, desc: a decision is given all its facts}
        product:
          files: ["${base-path}/{chain,cmd,directive,fence,guard,internal}/**", "!$test", "!${base-path}/internal/testkit/**"]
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
      - path: internal/record/
        linters: [revive]
        text: 'method \w+\.(Kind|Files) should have comment'
      - path: internal/client/operations\.go
        linters: [revive]
        text: should have comment
      - path: internal/confine/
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
