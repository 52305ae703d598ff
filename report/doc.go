// Package report shows data to people. Whatever came from a user's files is printed as text, never
// as control characters.
package report
