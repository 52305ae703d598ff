package shards

import (
	"bytes"
	"encoding/binary"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

const (
	maxDictionaryBytes = 1 << 20
	// frameBufferSize has the slack that lets the decoder take its fastest path.
	frameBufferSize = blockSize + 64
	maxFrameBytes   = 2 * blockSize
)

// A framedColumn is compressed. Its own offset lies past the end of the file, where its values
// would be if they were plain, so that pieces of it are asked for like any others.
type framedColumn struct {
	column
	// stored is the dictionary and then a frame for each block. ends says where each of those ends.
	stored, ends column
	differences  bool
	// decoderKey names the dictionary, once that has been read.
	decoderKey atomic.Pointer[xxh3.Uint128]
}

func newDecoder(dictionary []byte) (*zstd.Decoder, error) {
	options := []zstd.DOption{zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(min(runtime.GOMAXPROCS(0), 16))}
	if len(dictionary) > 0 {
		options = append(options, zstd.WithDecoderDicts(dictionary))
	}
	return zstd.NewReader(nil, options...)
}

var decoders = sync.OnceValue(func() *lru.Cache[xxh3.Uint128, *zstd.Decoder] {
	cache, _ := lru.New[xxh3.Uint128, *zstd.Decoder](256)
	return cache
})

// placeFramed gives each compressed column its place, and says whether all of them are whole.
func (m *mapping) placeFramed(named map[string]column) bool {
	end := roundUp(int64(len(m.data)), blockSize)
	inFile := func(c column, width int64) bool {
		return c.offset > 0 && c.offset < int64(len(m.data)) && c.width == width
	}
	for name, c := range maps.Clone(named) {
		if c.offset != 0 {
			continue
		}
		f := &framedColumn{stored: named[name+suffixZstd], ends: named[name+suffixFrames], differences: storesDifferences(name)}
		size := roundUp(c.count*c.width, blockSize)
		if !inFile(f.stored, 1) || !inFile(f.ends, 8) || f.ends.count != size/blockSize+1 {
			return false
		}
		c.offset, end = end, end+size
		f.column, named[name], m.framed = c, c, append(m.framed, f)
	}
	if m.framed != nil {
		first := m.framed[0].offset >> blockShift
		m.frameNumbers = newFrameNumbers(end>>blockShift-first) - first
	}
	return true
}

func (m *mapping) framedAt(offset int64) *framedColumn {
	at := len(m.framed) - 1
	for m.framed[at].offset > offset {
		at--
	}
	return m.framed[at]
}

// A miss is a block that is not in the frame cache, and the parts of it that are wanted.
type miss struct {
	m       *mapping
	column  *framedColumn
	block   int64
	wants   int // the end of its own in [inflater.wants]
	frame   int // the end of its own in [inflater.frames]
	decoder *zstd.Decoder
}

// A blockPart is bytes of one block, and their place in [inflater.inflated].
type blockPart struct{ from, length, to int }

// An inflater is a reader's room for the compressed pieces of one pass.
type inflater struct {
	inflated []byte
	stored   []piece
	misses   []miss
	wants    []blockPart
	frames   []byte
}

// inflate loads a pass that may have compressed pieces, and points those at their plain bytes.
func (r *Reader) inflate() error {
	cache, err := sharedFrames()
	if err != nil {
		return err
	}
	r.stored, r.misses, r.wants = r.stored[:0], r.misses[:0], r.wants[:0]
	size := int64(0)
	for _, p := range r.pieces {
		if p.start < int64(len(p.m.data)) {
			r.stored = append(r.stored, p)
		} else {
			size += roundUp(p.end-p.start, 8)
			cache.prefetch(p.m.frameNumbers+p.start>>blockShift, int(p.start%blockSize))
		}
	}
	sized(&r.inflated, int(size))
	to := 0
	for i, p := range r.pieces {
		past := int64(len(p.m.data))
		if p.start < past {
			continue
		}
		r.pieces[i].start, r.pieces[i].end = past+int64(to), past+int64(to)+p.end-p.start
		for at := p.start; at < p.end; {
			part := blockPart{int(at % blockSize), int(min(p.end-at, blockSize-at%blockSize)), to}
			if block := at >> blockShift; !cache.get(p.m.frameNumbers+block, part.from, r.inflated[to:][:part.length]) {
				r.noteMiss(p.m, block, part)
			}
			at, to = at+int64(part.length), to+part.length
		}
		to = int(roundUp(int64(to), 8))
	}
	if err := r.loadStored(r.stored); err != nil || len(r.misses) == 0 {
		return err
	}
	if err := r.readFrames(); err != nil {
		return err
	}
	return inParallel(len(r.misses), func(first, end int) error { return r.decode(cache, first, end) })
}

func (r *Reader) noteMiss(m *mapping, block int64, part blockPart) {
	if n := len(r.misses); n == 0 || r.misses[n-1].m != m || r.misses[n-1].block != block {
		r.misses = append(r.misses, miss{m: m, column: m.framedAt(block << blockShift), block: block})
	}
	r.wants = append(r.wants, part)
	r.misses[len(r.misses)-1].wants = len(r.wants)
}

// readFrames copies each miss's frame, so that decoding cannot fault on a file that was cut.
func (r *Reader) readFrames() error {
	r.stored = r.stored[:0]
	for _, miss := range r.misses {
		r.stored = append(r.stored, miss.column.endsOf(miss.m, miss.block, miss.block+1))
	}
	if err := r.loadStored(r.stored); err != nil {
		return err
	}
	for i, miss := range r.misses {
		frame, ok := miss.column.between(r.stored[i])
		if !ok || frame.end-frame.start > maxFrameBytes {
			return miss.m.damaged("its index of frames is out of order at byte %d", r.stored[i].start)
		}
		r.stored[i] = frame
	}
	if err := r.loadStored(r.stored); err != nil {
		return err
	}
	r.frames = r.frames[:0]
	for i, frame := range r.stored {
		r.frames = append(r.frames, frame.m.data[frame.start:frame.end]...)
		miss := &r.misses[i]
		miss.frame = len(r.frames)
		if i > 0 && miss.column == r.misses[i-1].column {
			miss.decoder = r.misses[i-1].decoder
			continue
		}
		var err error
		if miss.decoder, err = r.decoder(miss.m, miss.column); err != nil {
			return err
		}
	}
	return nil
}

// endsOf is the part of the index that bounds the frames of the blocks from first up to end.
func (c *framedColumn) endsOf(m *mapping, first, end int64) piece {
	start := c.ends.offset + 8*(first-c.offset>>blockShift)
	return piece{m, start, start + 8*(end-first+1)}
}

// between is the frames that a loaded part of the index bounds.
func (c *framedColumn) between(ends piece) (piece, bool) {
	start, end := binary.LittleEndian.Uint64(ends.m.data[ends.start:]), binary.LittleEndian.Uint64(ends.m.data[ends.end-8:])
	return piece{ends.m, c.stored.offset + int64(start), c.stored.offset + int64(end)}, start < end && end <= uint64(c.stored.count)
}

func (r *Reader) decoder(m *mapping, c *framedColumn) (*zstd.Decoder, error) {
	if key := c.decoderKey.Load(); key != nil {
		if decoder, ok := decoders().Get(*key); ok {
			return decoder, nil
		}
	}
	if err := r.loadStored([]piece{{m, c.ends.offset, c.ends.offset + 8}}); err != nil {
		return nil, err
	}
	size := m.unsigned(c.ends.offset, 8)
	if size > uint64(min(c.stored.count, maxDictionaryBytes)) {
		return nil, m.damaged("it has a dictionary of %d bytes", size)
	}
	if err := r.loadStored([]piece{{m, c.stored.offset, c.stored.offset + int64(size)}}); err != nil {
		return nil, err
	}
	dictionary := bytes.Clone(m.data[c.stored.offset:][:size])
	key := xxh3.Hash128(dictionary)
	decoder, ok := decoders().Get(key)
	if !ok {
		var err error
		if decoder, err = newDecoder(dictionary); err != nil {
			return nil, m.damaged("its dictionary cannot be read: %v", err)
		}
		decoders().Add(key, decoder)
	}
	c.decoderKey.Store(&key)
	return decoder, nil
}

// decode serves the misses from first up to end. It touches no mapped file.
func (in *inflater) decode(cache *frameCache, first, end int) error {
	buffer := Cast[byte](make([]uint64, frameBufferSize/8))
	var previous miss
	if first > 0 {
		previous = in.misses[first-1]
	}
	for _, miss := range in.misses[first:end] {
		c := miss.column
		block, err := miss.decoder.DecodeAll(in.frames[previous.frame:miss.frame], buffer[:0])
		if want := min(blockSize, c.offset+c.count*c.width-miss.block<<blockShift); err != nil || int64(len(block)) != want {
			return miss.m.damaged("one of its frames does not decode to %d bytes", want)
		}
		if c.differences {
			var sum uint32
			for values, i := Cast[uint32](block), 0; i < len(values); i++ {
				sum += values[i]
				values[i] = sum
			}
		}
		for _, part := range in.wants[previous.wants:miss.wants] {
			copy(in.inflated[part.to:], block[part.from:][:part.length])
		}
		cache.put(miss.m.frameNumbers+miss.block, block)
		previous = miss
	}
	return nil
}
