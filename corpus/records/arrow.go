package records

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func (r *Reader) openArrowStream(content *bufio.Reader, fields []Field) error {
	// The library takes a stream that stops between two batches for a whole
	// one, but every writer ends it with a mark.
	stream, err := ipc.NewReader(endless{content}, arrowLimits(0)...)
	if err != nil {
		return damaged("Arrow", err)
	}
	return r.readBatches(stream.Schema(), fields, nil, func() (arrow.RecordBatch, error) {
		batch, err := stream.Read()
		if isEnd(err) {
			if more, _ := content.Peek(1); len(more) > 0 {
				return nil, errAfterStream
			}
		}
		return batch, err
	})
}

// arrowLimits lets a batch be as large as the mapping that it lies in.
func arrowLimits(mappedBytes int) []ipc.Option {
	return []ipc.Option{ipc.WithBodySizeLimit(max(int64(mappedBytes), MaxBatchBytes)), ipc.WithAllocator(boundedAllocator{memory.NewGoAllocator()})}
}

// A boundedAllocator stops a damaged size, such as that of a compressed buffer,
// from exhausting memory. The library turns its panic into an error.
type boundedAllocator struct{ memory.Allocator }

func (a boundedAllocator) Allocate(size int) []byte {
	if size > MaxBatchBytes {
		panic(fmt.Errorf("a batch is over the limit of %d MiB", MaxBatchBytes>>20))
	}
	return a.Allocator.Allocate(size)
}

var errAfterStream = errors.New("more follows the end of the stream")

type endless struct{ io.Reader }

func (e endless) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (r *Reader) openArrowFile(file *os.File, size int64, fields []Field) error {
	batches, err := guarded(func() (*ipc.FileReader, error) {
		return ipc.NewFileReader(io.NewSectionReader(file, 0, size), arrowLimits(0)...)
	})
	if err != nil {
		return damaged("Arrow", err)
	}
	return r.readBatches(batches.Schema(), fields, nil, func() (arrow.RecordBatch, error) {
		batch, err := batches.Read()
		if err == nil {
			r.input.advance(size / int64(batches.NumRecords()))
		}
		return batch, err
	})
}

func (r *Reader) readBatches(schema *arrow.Schema, fields []Field, mapped *mapping, read func() (arrow.RecordBatch, error)) error {
	r.Format, r.Rows = "Arrow", true
	paths := make([]arrowPath, len(fields))
	features, _ := schema.Metadata().GetValue("huggingface")
	for i, field := range fields {
		var err error
		if paths[i], err = findArrowPath(schema, field); err != nil {
			return err
		}
		r.ClassNames[i] = classNames(features, paths[i].names)
		if paths[i].column >= 0 {
			r.columns[i] = fmt.Sprint(paths[i].column, paths[i].steps)
		}
	}
	// Large batches are cut up, so that all goroutines have work.
	var rest arrowChunk
	rowBytes, row := 1, int64(1)
	r.next = func() (_ Chunk, err error) {
		defer func() {
			if err != nil && !isEnd(err) {
				err = damaged("Arrow", err)
			}
		}()
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer catchDamage(&err)
		for rest.start == rest.end {
			batch, err := read()
			if err != nil {
				return nil, err
			}
			// Never released: the garbage collector frees it after its last chunk.
			batch.Retain()
			rest = arrowChunk{batch: batch, paths: paths, end: int(batch.NumRows()), mapping: mapped}
			if rest.end < 0 {
				return nil, fmt.Errorf("a batch has %d rows", rest.end)
			}
			rowBytes = batchBytes(batch)/max(rest.end, 1) + 1
		}
		chunk := rest
		chunk.end = min(rest.end, rest.start+chunkBytes/max(rowBytes, 16)+1)
		chunk.row, chunk.size = row, (chunk.end-chunk.start)*rowBytes
		rest.start, row = chunk.end, row+int64(chunk.end-chunk.start)
		if mapped != nil {
			mapped.passed(chunk.size)
			r.input.advance(int64(chunk.size))
		}
		return &chunk, nil
	}
	return nil
}

func batchBytes(batch arrow.RecordBatch) (size int) {
	var add func(data arrow.ArrayData)
	add = func(data arrow.ArrayData) {
		for _, buffer := range data.Buffers() {
			if buffer != nil {
				size += buffer.Len()
			}
		}
		for _, child := range data.Children() {
			add(child)
		}
	}
	for _, column := range batch.Columns() {
		add(column.Data())
	}
	return size
}

// An arrowPath leads from a batch to one field's values.
type arrowPath struct {
	column int   // -1 if the schema lacks the field
	steps  []int // the member of each struct, or the item of each list
	names  []string
}

func findArrowPath(schema *arrow.Schema, field Field) (arrowPath, error) {
	names := arrowNames(schema.Fields())
	column, rest, err := findColumn(names, field.Name)
	path := arrowPath{column: column}
	if column >= 0 {
		path.names = []string{names[column]}
		kind := schema.Field(column).Type
		for _, name := range rest {
			step := -1
			switch parent := kind.(type) {
			case *arrow.StructType:
				names = arrowNames(parent.Fields())
				if step, err = findName(names, name); step >= 0 {
					kind, path.names = parent.Field(step).Type, append(path.names, names[step])
				}
			case arrow.ListLikeType:
				step, kind = listIndex(name), parent.Elem()
			}
			if path.steps = append(path.steps, step); step < 0 {
				path.column = -1
				break
			}
		}
	}
	if err == nil && path.column < 0 && !field.Optional {
		err = noSuchColumn(field.Name, names)
	}
	return path, err
}

func arrowNames(fields []arrow.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

type arrowChunk struct {
	batch      arrow.RecordBatch
	paths      []arrowPath
	start, end int
	row        int64 // of start, in the file
	size       int
	mapping    *mapping // that the batch lies in, if any
}

func (c *arrowChunk) Size() int { return c.size }

func (c *arrowChunk) Scan(record *Record, visit func() bool) (err error) {
	defer runtime.KeepAlive(c.mapping)
	defer catchFault(&err, debug.SetPanicOnFault(true))
	getters := make([]arrowGetter, len(c.paths))
	if err := c.choose(getters); err != nil {
		return damaged("Arrow", err)
	}
	for row := c.start; row < c.end; row++ {
		record.reset(len(getters), c.row+int64(row-c.start))
		if err := getRow(getters, row, record); err != nil {
			return damaged("Arrow", err)
		}
		if !visit() {
			break
		}
	}
	return nil
}

func (c *arrowChunk) choose(getters []arrowGetter) (err error) {
	defer catchDamage(&err)
	for i, path := range c.paths {
		getters[i] = func(int, *Record) Value { return Value{} }
		if path.column >= 0 {
			getters[i] = newFieldGetter(c.batch.Schema().Field(path.column), c.batch.Column(path.column), path.steps)
		}
	}
	return nil
}

func getRow(getters []arrowGetter, row int, record *Record) (err error) {
	defer catchDamage(&err)
	for i, get := range getters {
		record.Values[i] = get(row, record)
		checkSize(record, &record.Values[i])
	}
	return nil
}

// checkSize holds the typed formats to the limit that cutting sets for text.
func checkSize(record *Record, value *Value) {
	if len(value.Bytes)+len(value.Ints) > MaxRecordBytes {
		record.Err = fmt.Errorf("the record is over the limit of %d MiB\nhint: split it", MaxRecordBytes>>20)
	}
}
