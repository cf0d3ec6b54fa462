version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: error-return
        - name: error-strings
        - name: exported
          arguments: [disable-stuttering-check]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
    depguard:
      # Which of our public packages each one may import; tests may import any.
      rules:
        message:
          list-mode: lax
          files: ["**/message/*.go", "**/declare/*.go", "**/health/*.go", "!$test"]
          deny: &ours
            - pkg: github.com/springhare/springhare
              desc: this import goes against the directions in CONTRIBUTING.md
        converter:
          list-mode: lax
          files: ["**/converter/**", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/message
            - github.com/springhare/springhare/converter
            - github.com/springhare/springhare/internal/batches
            - github.com/springhare/springhare/internal/headers
        connection:
          list-mode: lax
          files: ["**/connection/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/health
            - github.com/springhare/springhare/internal
        admin:
          list-mode: lax
          files: ["**/admin/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/connection
            - github.com/springhare/springhare/declare
            - github.com/springhare/springhare/health
            - github.com/springhare/springhare/internal
        template:
          list-mode: lax
          files: ["**/template/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/admin
            - github.com/springhare/springhare/connection
            - github.com/springhare/springhare/converter
            - github.com/springhare/springhare/declare
            - github.com/springhare/springhare/internal
            - github.com/springhare/springhare/message
        listener:
          list-mode: lax
          files: ["**/listener/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/admin
            - github.com/springhare/springhare/connection
            - github.com/springhare/springhare/converter
            - github.com/springhare/springhare/declare
            - github.com/springhare/springhare/health
            - github.com/springhare/springhare/internal
            - github.com/springhare/springhare/message
            - github.com/springhare/springhare/template
        idempotency:
          list-mode: lax
          files: ["**/idempotency/**", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/health
            - github.com/springhare/springhare/idempotency
            - github.com/springhare/springhare/internal
            - github.com/springhare/springhare/listener
            - github.com/springhare/springhare/message
        outbox:
          list-mode: lax
          files: ["**/outbox/**", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/converter
            - github.com/springhare/springhare/health
            - github.com/springhare/springhare/internal
            - github.com/springhare/springhare/listener
            - github.com/springhare/springhare/message
            - github.com/springhare/springhare/outbox
            - github.com/springhare/springhare/template
        telemetry:
          list-mode: lax
          files: ["**/telemetry/**", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/connection
            - github.com/springhare/springhare/listener
            - github.com/springhare/springhare/message
            - github.com/springhare/springhare/template
        parked:
          list-mode: lax
          files: ["**/parked/**", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/admin
            - github.com/springhare/springhare/connection
            - github.com/springhare/springhare/declare
            - github.com/springhare/springhare/internal
            - github.com/springhare/springhare/message
            - github.com/springhare/springhare/template
        diagram:
          list-mode: lax
          files: ["**/diagram/**", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/admin
            - github.com/springhare/springhare/declare
            - github.com/springhare/springhare/internal
            - github.com/springhare/springhare/listener
        brokertest:
          list-mode: lax
          files: ["**/brokertest/**", "!$test"]
          deny: *ours
          allow:
            - github.com/springhare/springhare/brokertest
            - github.com/springhare/springhare/message
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/springhare/springhare]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
