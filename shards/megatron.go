package shards

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// A Megatron .idx file, unaligned:
//
//	0   "MMIDIDX\0\0"    9  u64 version    17  u8 type    18  u64 S    26  u64 D
//	34  i32[S] lengths in tokens, i64[S] offsets in bytes, i64[D] each document's first sequence
const (
	megatronMagic      = "MMIDIDX\x00\x00"
	megatronHeaderSize = 34
)

func (d *Dataset) readMegatron(t *tokenFile, indexPath string) error {
	t.format = "megatron"
	f, head, err := d.addFile(indexPath, megatronHeaderSize)
	if err != nil {
		return err
	}
	bad := func(format string, args ...any) error {
		return fmt.Errorf("%s %s\nhint: copy the pair again, or write it with Megatron's IndexedDatasetBuilder", indexPath, fmt.Sprintf(format, args...))
	}
	if len(head) < megatronHeaderSize || !bytes.HasPrefix(head, []byte(megatronMagic)) {
		return bad("is not a Megatron mmap index")
	}
	if version := binary.LittleEndian.Uint64(head[9:]); version != 1 {
		return bad("has version %d, not 1", version)
	}
	stated, ok := map[byte]tokenType{1: {1, false}, 2: {1, true}, 3: {2, true}, 4: {4, true}, 5: {8, true}, 8: {2, false}}[head[17]]
	if !ok {
		return bad("has the type code %d, which is not that of an integer", head[17])
	}
	sequences, entries := int64(binary.LittleEndian.Uint64(head[18:])), int64(binary.LittleEndian.Uint64(head[26:]))
	size := f.seen.size
	// Multimodal indexes end with one more byte for each sequence.
	if extra := size - megatronHeaderSize - 12*sequences - 8*entries; uint64(sequences) > uint64(size) || uint64(entries) > uint64(size) || extra != 0 && extra != sequences {
		return bad("has %d bytes, which do not fit its %d sequences and %d documents", size, sequences, entries-1)
	}
	c := &f.columns
	c.lengths = column{offset: megatronHeaderSize, count: sequences, width: 4}
	c.pointers = column{offset: c.lengths.offset + 4*sequences, count: sequences, width: 8}
	t.index, t.examples = &index{kind: indexMegatron, file: f, unit: stated.width}, sequences
	// A writer that never ended a document leaves each sequence as one.
	if entries > 1 {
		c.documents = column{offset: c.pointers.offset + 8*sequences, count: entries, width: 8}
		t.examples = entries - 1
		first, err := f.readUint64(c.documents.offset)
		if err != nil {
			return err
		}
		if last, err := f.readUint64(c.documents.offset + 8*(entries-1)); err != nil {
			return err
		} else if first != 0 || last != uint64(sequences) {
			return bad("has documents for sequences %d to %d of %d", first, last, sequences)
		}
	}
	var tokens int64
	if sequences > 0 {
		pointer, err := f.readUint64(c.pointers.offset + 8*(sequences-1))
		if err != nil {
			return err
		}
		length, err := f.readAt(c.lengths.offset+4*(sequences-1), 4)
		if err != nil {
			return err
		}
		tokens = int64(min(pointer, 1<<62))/stated.width + int64(binary.LittleEndian.Uint32(length))
	}
	return d.placeTokens(t, &stated, 0, tokens, indexPath)
}

func (r *Reader) extentsFromMegatron(s *Split, examples []int64, out []Extent) error {
	// First come the documents, as runs of sequences.
	type document struct {
		in         *index
		m          *mapping
		first, end int64
	}
	var documents [passSize]document
	for i, example := range examples {
		at, local := s.byExample.find(example)
		m, err := r.mapping(s.indexes[at].file)
		if err != nil {
			return err
		}
		documents[i] = document{&s.indexes[at], m, local, local + 1}
		if m.documents.count > 0 {
			r.want(m, &m.documents, local, 2)
		}
	}
	if err := r.load(); err != nil {
		return err
	}
	r.pieces = r.pieces[:0]
	for i, example := range examples {
		doc := &documents[i]
		if m := doc.m; m.documents.count > 0 {
			at := m.documents.offset + 8*doc.first
			doc.first, doc.end = int64(m.unsigned(at, 8)), int64(m.unsigned(at+8, 8))
		}
		if doc.first < 0 || doc.end < doc.first || doc.end > doc.m.pointers.count {
			return doc.m.badExtent(example)
		}
		if doc.first < doc.end {
			r.want(doc.m, &doc.m.pointers, doc.first, doc.end-doc.first)
			r.want(doc.m, &doc.m.lengths, doc.first, doc.end-doc.first)
		}
	}
	if err := r.load(); err != nil {
		return err
	}
	for i, doc := range documents[:len(examples)] {
		m, unit := doc.m, uint64(doc.in.unit)
		pointer := func(sequence int64) uint64 {
			if sequence == m.pointers.count {
				return uint64(doc.in.tokens) * unit
			}
			return m.unsigned(m.pointers.offset+8*sequence, 8)
		}
		// Lengths and offsets say the same thing twice, which catches most damage to either.
		start, end := pointer(doc.first), pointer(doc.end)
		size := uint64(0)
		for sequence := doc.first; sequence < doc.end; sequence++ {
			size += m.unsigned(m.lengths.offset+4*sequence, 4) * unit
		}
		var ok bool
		if out[i], ok = doc.in.extent(start/unit, end/unit); !ok || start+size != end || start%unit != 0 {
			return m.badExtent(examples[i])
		}
	}
	return nil
}
