package shards

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

const (
	// A column is left plain if it has few blocks, or is a small share of its shard: reading it
	// would cost a frame for each row, and save next to nothing.
	minCompressedBlocks = 4
	minCompressedShare  = 16

	sampleBlocks = 1024
	// A dictionary's history takes a short run from many places, and is a small share of its column.
	historyRun, maxHistory, historyShare = 128, 64 << 10, 128
)

// A compressor turns plain shards into compressed ones. Its shards share their dictionaries, so
// that a reader needs few decoders.
type compressor struct {
	codecs map[string]*codec
}

// A codec compresses the blocks of one column.
type codec struct {
	dictionary []byte
	encoder    *zstd.Encoder
	decoder    *zstd.Decoder
}

// compress returns an unfinished shard with the columns of plain, which it closes and removes.
func (c *compressor) compress(plain *shardWriter) (_ *shardWriter, err error) {
	defer func() { err = errors.Join(err, plain.file.Close(), os.Remove(plain.file.Name())) }()
	plain.padBlock()
	if plain.flush(); plain.err != nil {
		return nil, plain.err
	}
	packed, err := newShardWriter(filepath.Join(filepath.Dir(plain.file.Name()), "compressed"))
	if err != nil {
		return nil, err
	}
	for _, entry := range plain.columns {
		source := plainColumn{plain, entry}
		if size := source.size(); size < minCompressedBlocks*blockSize || size*minCompressedShare < plain.size() {
			packed.startColumn(entry.name(), entry.Kind, entry.Width)
			err = source.eachRun(func(run []byte) error { packed.writeBytes(run); return nil })
		} else {
			err = c.compressColumn(source, packed)
		}
		if err != nil {
			return nil, errors.Join(err, packed.file.Close())
		}
	}
	return packed, nil
}

func (c *compressor) compressColumn(source plainColumn, packed *shardWriter) error {
	key := fmt.Sprint(source.name(), source.Width)
	if c.codecs == nil {
		c.codecs = map[string]*codec{}
	}
	if c.codecs[key] == nil {
		trained, err := trainCodec(source)
		if err != nil {
			return err
		}
		c.codecs[key] = trained
	}
	codec := c.codecs[key]
	framed := source.columnEntry
	framed.Offset = 0
	packed.columns = append(packed.columns, framed)
	packed.startColumn(source.name()+suffixZstd, kindUnsigned, 1)
	packed.writeBytes(codec.dictionary)
	ends := []uint64{uint64(len(codec.dictionary))}
	frames := make([][]byte, writeBufferSize/blockSize)
	err := source.eachRun(func(run []byte) error {
		blocks := slices.Collect(slices.Chunk(run, blockSize))
		err := inParallel(len(blocks), func(first, end int) (err error) {
			check := make([]byte, 0, frameBufferSize)
			for i := first; i < end && err == nil; i++ {
				frames[i], err = codec.encode(source.prepare(blocks[i]), frames[i][:0], check)
			}
			return err
		})
		for _, frame := range frames[:len(blocks)] {
			packed.writeBytes(frame)
			ends = append(ends, ends[len(ends)-1]+uint64(len(frame)))
		}
		return err
	})
	packed.startColumn(source.name()+suffixFrames, kindUnsigned, 8)
	packed.writeBytes(Cast[byte](ends))
	return err
}

// encode decodes what it made, since checksums cover only the compressed bytes.
func (c *codec) encode(block, frame, check []byte) ([]byte, error) {
	frame = c.encoder.EncodeAll(block, frame)
	if decoded, err := c.decoder.DecodeAll(frame, check); err != nil || !bytes.Equal(decoded, block) {
		return nil, errors.New("zstd did not give back what it compressed\nhint: build without --compress, and report this")
	}
	return frame, nil
}

// trainCodec makes a dictionary, whose ready-made Huffman table halves the time to decode a frame.
func trainCodec(source plainColumn) (c *codec, err error) {
	blocks := source.size() / blockSize
	samples := make([][]byte, min(blocks, sampleBlocks))
	for i := range samples {
		samples[i] = make([]byte, blockSize)
		if _, err := source.shard.file.ReadAt(samples[i], int64(source.Offset)+int64(i)*blocks/int64(len(samples))*blockSize); err != nil {
			return nil, err
		}
		source.prepare(samples[i])
	}
	var history []byte
	runs := int(min(source.size()/historyShare, maxHistory) / historyRun)
	for i := range runs {
		history = append(history, samples[i*len(samples)/runs][:historyRun]...)
	}
	options := []zstd.EOption{zstd.WithEncoderCRC(false), zstd.WithSingleSegment(true), zstd.WithWindowSize(2 * maxHistory), zstd.WithAllLitEntropyCompression(true)}
	c = &codec{}
	// The library declines samples with no repeats, or with nothing else. They need no dictionary.
	dictionary, err := zstd.BuildDict(zstd.BuildDictOptions{ID: 1, Contents: samples, History: history, Offsets: [3]int{1, 4, 8}, Level: zstd.SpeedDefault})
	if err == nil {
		c.dictionary, options = dictionary, append(options, zstd.WithEncoderDict(dictionary))
	}
	if c.encoder, err = zstd.NewWriter(nil, options...); err != nil {
		return nil, err
	}
	c.decoder, err = newDecoder(c.dictionary)
	return c, err
}

// A plainColumn lies in the flushed file of an unfinished shard.
type plainColumn struct {
	shard *shardWriter
	columnEntry
}

func (c plainColumn) size() int64 { return int64(c.Count) * int64(c.Width) }

// eachRun reads the column many blocks at a time.
func (c plainColumn) eachRun(visit func([]byte) error) error {
	for start := int64(0); start < c.size(); start += writeBufferSize {
		run := c.shard.buffer[:min(writeBufferSize, c.size()-start)]
		if _, err := c.shard.file.ReadAt(run, int64(c.Offset)+start); err != nil {
			return err
		}
		if err := visit(run); err != nil {
			return err
		}
	}
	return nil
}

// prepare turns a block, in place, into what its frame holds.
func (c plainColumn) prepare(block []byte) []byte {
	if storesDifferences(c.name()) {
		values := Cast[uint32](block)
		for i := len(values) - 1; i > 0; i-- {
			values[i] -= values[i-1]
		}
	}
	return block
}

// inParallel shares the numbers below count among the processors, if they are enough to pay for that.
func inParallel(count int, work func(first, end int) error) error {
	const leastEach, mostWorkers = 32, 16
	workers := min(runtime.GOMAXPROCS(0), count/leastEach, mostWorkers)
	if workers < 2 {
		return work(0, count)
	}
	var group errgroup.Group
	for i := 1; i < workers; i++ {
		group.Go(func() error { return work(i*count/workers, (i+1)*count/workers) })
	}
	err := work(0, count/workers)
	if otherErr := group.Wait(); err == nil {
		err = otherErr
	}
	return err
}
