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
    # The layers of docs/architecture.md. Each package is denied to every layer before its own.
    depguard:
      rules:
        layer-1:
          files: ["${base-path}/{internal/canon,internal/sig,internal/durable,internal/parallel,internal/table,internal/text}/**", "!$test"]
          deny:
            - {pkg: github.com/irin/irin/fence, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/chain, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/guard, desc: it is in a later layer}
        layer-2:
          files: ["${base-path}/{internal/canon,internal/sig,internal/durable,internal/parallel,internal/table,internal/text,fence,chain,guard}/**", "!$test"]
          deny:
            - {pkg: github.com/irin/irin/directive, desc: it is in a later layer}
        layer-3:
          files: ["${base-path}/{internal/canon,internal/sig,internal/durable,internal/parallel,internal/table,internal/text,fence,chain,guard,directive}/**", "!$test"]
          deny:
            - {pkg: github.com/irin/irin/internal/record, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/api, desc: it is in a later layer}
        layer-4:
          files: ["${base-path}/{internal/canon,internal/sig,internal/durable,internal/parallel,internal/table,internal/text,fence,chain,guard,directive,internal/record,internal/api}/**", "!$test"]
          deny:
            - {pkg: github.com/irin/irin/internal/rules, desc: it is in a later layer}
        layer-5:
          files: ["${base-path}/{internal/canon,internal/sig,internal/durable,internal/parallel,internal/table,internal/text,fence,chain,guard,directive,internal/record,internal/api,internal/rules}/**", "!$test"]
          deny:
            - {pkg: github.com/irin/irin/internal/index, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/evidence, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/confine, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/keyfile, desc: it is in a later layer}
        layer-6:
          files: ["${base-path}/{internal/canon,internal/sig,internal/durable,internal/parallel,internal/table,internal/text,fence,chain,guard,directive,internal/record,internal/api,internal/rules,internal/index,internal/evidence,internal/confine,internal/keyfile}/**", "!$test"]
          deny:
            - {pkg: github.com/irin/irin/internal/store, desc: it is in a later layer}
        layer-7:
          files: ["${base-path}/{internal/canon,internal/sig,internal/durable,internal/parallel,internal/table,internal/text,fence,chain,guard,directive,internal/record,internal/api,internal/rules,internal/index,internal/evidence,internal/confine,internal/keyfile,internal/store}/**", "!$test"]
          deny:
            - {pkg: github.com/irin/irin/internal/audit, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/proof, desc: it is in a later layer}
        layer-8:
          files: ["${base-path}/{internal/canon,internal/sig,internal/durable,internal/parallel,internal/table,internal/text,fence,chain,guard,directive,internal/record,internal/api,internal/rules,internal/index,internal/evidence,internal/confine,internal/keyfile,internal/store,internal/audit,internal/proof}/**", "!$test"]
          deny:
            - {pkg: github.com/irin/irin/internal/ops, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/client, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/recovery, desc: it is in a later layer}
        layer-9:
          files: ["${base-path}/{internal/canon,internal/sig,internal/durable,internal/parallel,internal/table,internal/text,fence,chain,guard,directive,internal/record,internal/api,internal/rules,internal/index,internal/evidence,internal/confine,internal/keyfile,internal/store,internal/audit,internal/proof,internal/ops,internal/client,internal/recovery}/**", "!$test"]
          deny:
            - {pkg: github.com/irin/irin/internal/supervise, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/producer, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/report, desc: it is in a later layer}
        layer-10:
          files: ["${base-path}/{internal/canon,internal/sig,internal/durable,internal/parallel,internal/table,internal/text,fence,chain,guard,directive,internal/record,internal/api,internal/rules,internal/index,internal/evidence,internal/confine,internal/keyfile,internal/store,internal/audit,internal/proof,internal/ops,internal/client,internal/recovery,internal/supervise,internal/producer,internal/report}/**", "!$test"]
          deny:
            - {pkg: github.com/irin/irin/internal/cmdline, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/server, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/mcp, desc: it is in a later layer}
            - {pkg: github.com/irin/irin/internal/postgres, desc: it is in a later layer}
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
      - path: _test\.go|internal/testkit/
        linters: [gosec]
        text: G(301|302|306|404) # tests make loose files on purpose, and want chance that repeats
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/irin/irin]
