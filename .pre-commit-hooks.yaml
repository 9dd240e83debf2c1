- id: ocrew-check
  name: ocrew check
  description: Find faults in OpenCode agents and configuration
  entry: ocrew check --no-global --severity warning
  language: python
  files: '(^|/)(opencode\.jsonc?|\.opencode/(agents?|modes?)/.+\.md|\.ocrew/settings\.json)$'
  require_serial: true
