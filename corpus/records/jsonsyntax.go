package records

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// This parser checks a record and finds its fields in one pass, with no
// allocation. Beyond the standard, it takes the NaN and Infinity that Python writes.

var (
	errJSONEnds = errors.New("it ends too soon")
	errJSONDeep = fmt.Errorf("it nests deeper than the limit of %d", MaxDepth)
)

func unexpected(data []byte, i int) error {
	if i >= len(data) {
		return errJSONEnds
	}
	return fmt.Errorf("unexpected %s at byte %d", Quote(data[i:min(i+16, len(data))]), i+1)
}

// A jsonSpan is the text of one valid JSON value.
type jsonSpan struct {
	text    []byte
	escaped bool // it is a string with a backslash
}

func (s jsonSpan) value(scratch *[]byte) Value {
	switch s.text[0] {
	case '"':
		text := s.text[1 : len(s.text)-1]
		if s.escaped {
			start := len(*scratch)
			*scratch = appendUnescaped(*scratch, text)
			text = (*scratch)[start:]
		}
		return Value{Kind: Text, Bytes: text}
	case '[':
		return Value{Kind: List, Bytes: s.text}
	case '{':
		return Value{Kind: Object, Bytes: s.text}
	case 'n':
		return Value{Kind: Null}
	case 't', 'f':
		return Value{Kind: Bool, Bytes: s.text}
	default:
		return Value{Kind: Number, Bytes: s.text}
	}
}

// walkJSON checks the value at data[i] and returns its end. If it is an object
// or a list, visit gets each member; the items of a list have a nil key.
func walkJSON(data []byte, i, depth int, visit func(key []byte, member jsonSpan)) (int, error) {
	if i >= len(data) {
		return i, errJSONEnds
	}
	switch data[i] {
	case '"':
		end, _, err := endOfString(data, i)
		return end, err
	case '{', '[':
		if depth == MaxDepth {
			return i, errJSONDeep
		}
		return walkMembers(data, i, depth+1, visit)
	default:
		return endOfScalar(data, i)
	}
}

func isJSON(text []byte) bool {
	end, err := walkJSON(text, 0, 0, nil)
	return err == nil && isBlank(text[end:])
}

func walkMembers(data []byte, i, depth int, visit func(key []byte, member jsonSpan)) (int, error) {
	closer := data[i] + 2 // in ASCII, for both kinds of bracket
	if i = skipSpace(data, i+1); i < len(data) && data[i] == closer {
		return i + 1, nil
	}
	for {
		var key []byte
		var escaped bool
		var err error
		if closer == '}' {
			if key, i, err = readKey(data, i); err != nil {
				return i, err
			}
		} else if visit == nil {
			i = skipPlainIntegers(data, i)
		}
		start := i
		if i < len(data) && data[i] == '"' {
			i, escaped, err = endOfString(data, i)
		} else {
			i, err = walkJSON(data, i, depth, nil)
		}
		if err != nil {
			return i, err
		}
		if visit != nil {
			visit(key, jsonSpan{data[start:i], escaped})
		}
		switch i = skipSpace(data, i); {
		case i < len(data) && data[i] == closer:
			return i + 1, nil
		case i < len(data) && data[i] == ',':
			i = skipSpace(data, i+1)
		default:
			return i, unexpected(data, i)
		}
	}
}

// skipPlainIntegers passes over items such as "12, ", the bulk of token files.
func skipPlainIntegers(data []byte, i int) int {
	for {
		end := skipDigits(data, i)
		if end == i || end == len(data) || data[end] != ',' || data[i] == '0' && end > i+1 {
			return i
		}
		i = skipSpace(data, end+1)
	}
}

// readKey returns a member's name, never nil, and the start of its value.
func readKey(data []byte, i int) ([]byte, int, error) {
	if i >= len(data) || data[i] != '"' {
		return nil, i, unexpected(data, i)
	}
	end, escaped, err := endOfString(data, i)
	if err != nil {
		return nil, end, err
	}
	key := data[i+1 : end-1]
	if escaped {
		key = appendUnescaped(nil, key)
	}
	if end = skipSpace(data, end); end >= len(data) || data[end] != ':' {
		return nil, end, unexpected(data, end)
	}
	return key, skipSpace(data, end+1), nil
}

// skipPlainText stops at a quote, a backslash or a control character.
func skipPlainText(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		stops := ((word ^ '"'*ones - ones) | (word ^ '\\'*ones - ones) | (word - ' '*ones)) &^ word & highs
		if stops != 0 {
			return i + bits.TrailingZeros64(stops)/8
		}
		i += skipPlainBlocks(data[i+8:]) // keys and short values have returned by now
	}
	for i < len(data) && data[i] != '"' && data[i] != '\\' && data[i] >= ' ' {
		i++
	}
	return i
}

func endOfString(data []byte, i int) (end int, escaped bool, err error) {
	for i++; ; {
		i = skipPlainText(data, i)
		if i < len(data) && data[i] == '"' {
			return i + 1, escaped, nil
		}
		if i+1 >= len(data) {
			return i, escaped, errJSONEnds
		}
		escaped = true
		switch {
		case data[i] == '\\' && unescapes[data[i+1]] != 0:
			i += 2
		case escapedRune(data[i:]) >= 0:
			i += 6
		default:
			return i, escaped, unexpected(data, i)
		}
	}
}

var unescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escapedRune reads a leading \uXXXX, or returns -1.
func escapedRune(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	var r rune
	for _, c := range text[2:6] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case c|0x20-'a' < 6:
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// appendUnescaped decodes a valid string's inside. Half a surrogate pair becomes U+FFFD.
func appendUnescaped(dst, text []byte) []byte {
	dst = slices.Grow(dst, len(text))
	for {
		plain := skipPlainText(text, 0)
		dst, text = append(dst, text[:plain]...), text[plain:]
		if len(text) == 0 {
			return dst
		}
		if text[1] != 'u' {
			dst, text = append(dst, unescapes[text[1]]), text[2:]
			continue
		}
		r := escapedRune(text)
		text = text[6:]
		if utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, escapedRune(text)); r != utf8.RuneError {
				text = text[6:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

func skipDigits(data []byte, i int) int {
	for i < len(data) && data[i]-'0' <= 9 {
		i++
	}
	return i
}

func endOfScalar(data []byte, start int) (int, error) {
	i := start
	if data[i] == '-' {
		i++
	}
	end := skipDigits(data, i)
	if end == i {
		for _, word := range [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
			if end := start + len(word); end <= len(data) && string(data[start:end]) == word {
				return end, nil
			}
		}
		return start, unexpected(data, start)
	}
	if data[i] == '0' && end > i+1 {
		return start, unexpected(data, start)
	}
	if i = end; i < len(data) && data[i] == '.' {
		if end = skipDigits(data, i+1); end == i+1 {
			return end, unexpected(data, end)
		}
	}
	if i = end; i < len(data) && data[i]|0x20 == 'e' {
		if i++; i < len(data) && (data[i] == '+' || data[i] == '-') {
			i++
		}
		if end = skipDigits(data, i); end == i {
			return end, unexpected(data, end)
		}
	}
	return end, nil
}
