// Package shards keeps examples at rest: it writes datasets, maps them, and checks every byte
// before use. It also reads other tools' token files in place. docs/formats.md specifies the
// formats.
//
// [Begin] starts a build. [Open] opens a dataset, and a [Reader] gathers from one of its splits.
package shards
