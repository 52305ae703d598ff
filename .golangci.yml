version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, intrange, misspell, nilerr, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
