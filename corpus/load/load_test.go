package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/build"
	"github.com/tokenfeed/tokenfeed/corpus/clean/steps"
	"github.com/tokenfeed/tokenfeed/internal/cache"
	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/shards"
)

const wordTokenizer = `{"model": {"type": "WordLevel", "unk_token": "[UNK]",
	"vocab": {"[UNK]": 0, "</s>": 1, "a": 2, "b": 3}}, "pre_tokenizer": {"type": "WhitespaceSplit"},
	"added_tokens": [{"id": 1, "content": "</s>", "special": true}]}`

func TestMain(m *testing.M) {
	disk.SyncToDisk = func(*os.File) error { return nil }
	m.Run()
}

// start gives the test an empty folder to work in, and an empty cache.
func start(t *testing.T) *cache.Folder {
	t.Chdir(t.TempDir())
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	t.Setenv("TOKENFEED_CACHE_BYTES", "")
	folder, err := new(cache.Cache).Open()
	must(t, err)
	return folder
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got the error %v, want one with %q", err, text)
		}
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(content), 0o666))
}

// lines has examples of 1,000 ids, which take 2 kB each in a dataset.
func lines(count, id int) string {
	return strings.Repeat(fmt.Sprintf(`{"ids": [%s%d]}`+"\n", strings.Repeat("1,", 999), id), count)
}

func ofIDs(inputs ...corpus.Input) Request {
	return Request{Options: corpus.Options{Inputs: inputs, Recipe: corpus.Recipe{Tokens: "ids"}}}
}

func ofFile(path string) Request { return ofIDs(corpus.Input{Path: path}) }

func framed(rows string) io.Reader {
	data := binary.LittleEndian.AppendUint32(nil, uint32(len(rows)))
	return bytes.NewReader(append(append(data, rows...), 0, 0, 0, 0))
}

// held loads a dataset, which stays in use until the test ends.
func held(t *testing.T, r Request) *Result {
	t.Helper()
	result, err := Load(t.Context(), r)
	must(t, err)
	t.Cleanup(result.Held.Release)
	return result
}

func builds(t *testing.T, r Request) bool {
	t.Helper()
	result := held(t, r)
	result.Held.Release()
	return result.Summary != nil
}

func fingerprint(t *testing.T, folder string) string {
	t.Helper()
	pager := shards.NewPager()
	defer pager.Close()
	dataset, err := shards.Open(t.Context(), pager, folder, shards.Options{})
	must(t, err)
	return dataset.Splits[0].Fingerprint
}

func TestWhatBuildsAnew(t *testing.T) {
	start(t)
	write(t, "in/a.txt", "a b\n")
	write(t, "tokenizer.json", wordTokenizer)
	write(t, "words.txt", "x\n")
	r := Request{Options: corpus.Options{Inputs: []corpus.Input{{Path: "in"}}, Tokenizer: "tokenizer.json"}}
	readSteps := func() {
		var err error
		r.Clean, err = steps.Parse("stopwords:file=words.txt", "")
		must(t, err)
	}
	buildLike := func(text string) {
		write(t, "other.txt", text)
		o := corpus.Options{Inputs: []corpus.Input{{Path: "other.txt"}}, Tokenizer: r.Tokenizer, Out: "like"}
		o.Overwrite, r.Like = true, "like"
		_, err := build.Build(t.Context(), o)
		must(t, err)
	}
	for _, step := range []struct {
		name   string
		change func()
		anew   bool
	}{
		{"the first call", func() {}, true},
		{"threads", func() { r.Threads = 3 }, false},
		{"a file that is not read", func() { write(t, "in/README.md", "b") }, false},
		{"another spelling of the path", func() { r.Inputs[0].Path, _ = filepath.Abs("in") }, false},
		{"a copy of the tokenizer", func() { r.Tokenizer = "t.json"; write(t, "t.json", wordTokenizer) }, false},
		{"an edit that keeps the size and time", func() {
			before, _ := os.Stat("in/a.txt")
			write(t, "in/a.txt", "b a\n")
			must(t, os.Chtimes("in/a.txt", before.ModTime(), before.ModTime()))
		}, true},
		{"a new file in the folder", func() { write(t, "in/b.txt", "b b\n") }, true},
		{"a glob", func() { r.Inputs[0].Path = "in/*.txt" }, true},
		{"a new match", func() { write(t, "in/c.txt", "a a\n") }, true},
		{"a renamed file", func() { must(t, os.Rename("in/c.txt", "in/d.txt")) }, true},
		{"the split's name", func() { r.Inputs[0].Split = "test" }, true},
		{"the tokenizer", func() { write(t, "t.json", strings.Replace(wordTokenizer, `"b"`, `"c"`, 1)) }, true},
		{"a step", readSteps, true},
		{"its words", func() { write(t, "words.txt", "y\n"); readSteps() }, true},
		{"like", func() { buildLike("a\n") }, true},
		{"what like names", func() { buildLike("a a\n") }, true},
		{"the program", func() { r.Program = "2" }, true},
	} {
		step.change()
		if builds(t, r) != step.anew || builds(t, r) {
			t.Fatalf("after %s, want a build: %v, and then none", step.name, step.anew)
		}
	}
}

func TestEveryOptionIsInTheKey(t *testing.T) {
	// These either never change the dataset, or count by their content.
	apart := []string{"Inputs", "Threads", "DedupMemory", "Progress", "Tokenizer", "Like", "Scope"}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[corpus.Options]()) {
		if field.Anonymous || slices.Contains(apart, field.Name) {
			continue
		}
		var o corpus.Options
		switch value := reflect.ValueOf(&o).Elem().FieldByIndex(field.Index); {
		case value.Kind() == reflect.String:
			value.SetString("x")
		case value.Kind() == reflect.Bool:
			value.SetBool(true)
		case value.Kind() == reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		case value.Kind() == reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		default:
			value.Set(reflect.ValueOf(1).Convert(field.Type))
		}
		if optionsKey(o) == optionsKey(corpus.Options{}) {
			t.Errorf("%s is not in the key", field.Name)
		}
	}
}

func TestAChatTemplateCountsAndNeverSeesTheClock(t *testing.T) {
	start(t)
	write(t, "tokenizer.json", wordTokenizer)
	write(t, "c.jsonl", `{"m": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]}`)
	const template = `{{ strftime_now("%Y") }} {% for m in messages %}{{ m.content }} </s> {% endfor %}`
	write(t, "chat.jinja", template)
	r := Request{Options: corpus.Options{Inputs: []corpus.Input{{Path: "c.jsonl"}}, Tokenizer: "tokenizer.json"}}
	r.Messages, r.ChatTemplate = "m", "chat.jinja"
	for range 2 { // the second call repeats the first one's notes
		if notes := held(t, r).Notes; !strings.Contains(fmt.Sprint(notes), chatDate) {
			t.Fatalf("the notes are %q", notes)
		}
	}
	write(t, "chat.jinja", "a "+template)
	if !builds(t, r) {
		t.Fatal("the template's edit went unseen")
	}
}

func TestRowsAreKnownByTheirContent(t *testing.T) {
	start(t)
	once := func(rows string) Request { return ofIDs(corpus.Input{Pipe: framed(rows)}) }
	twice := func(rows string) Request {
		r := once(rows)
		r.Again = map[int]io.Reader{0: framed(rows)}
		return r
	}
	got := []bool{
		builds(t, once(lines(2, 5))), builds(t, twice(lines(2, 5))),
		builds(t, twice(lines(2, 6))), builds(t, once(lines(2, 6))),
	}
	if !slices.Equal(got, []bool{true, false, true, false}) {
		t.Fatalf("the calls that built: %v", got)
	}
	_, err := Load(t.Context(), ofIDs(corpus.Input{Pipe: io.LimitReader(framed(lines(2, 7)), 2100)}))
	wantError(t, err, "stopped before their end")
	_, err = Load(t.Context(), ofFile("-"))
	wantError(t, err, "only once", "tokenfeed.build")
	t.Setenv("TOKENFEED_CACHE_BYTES", "100000")
	_, err = Load(t.Context(), once(lines(100, 5)))
	wantError(t, err, "more than the cache's 100 kB", "tokenfeed.build")
}

func TestRowsThatChangeAreCachedAsTheBuildReadThem(t *testing.T) {
	start(t)
	r := ofIDs(corpus.Input{Pipe: framed(lines(2, 5))})
	r.Again = map[int]io.Reader{0: framed(lines(2, 6))}
	held(t, r)
	if builds(t, ofIDs(corpus.Input{Pipe: framed(lines(2, 6))})) {
		t.Fatal("the rows that were built are not found")
	}
	if !builds(t, ofIDs(corpus.Input{Pipe: framed(lines(2, 5))})) {
		t.Fatal("the first rows got the dataset of the second")
	}
}

type countingWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (w countingWriter) Write(data []byte) (int, error) {
	w.sent.Add(int64(len(data)))
	return w.ResponseWriter.Write(data)
}

func TestAWebFileWithAnETagIsDownloadedOnlyToBuild(t *testing.T) {
	start(t)
	var id, sent atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, id.Load()))
		rows := lines(500, 5) + lines(1, int(id.Load())) + lines(500, 5) // no sample has the edit
		http.ServeContent(countingWriter{w, &sent}, r, "", time.Time{}, strings.NewReader(rows))
	}))
	defer server.Close()
	r := ofFile(server.URL + "/a.jsonl")
	for range 2 {
		id.Add(1)
		if !builds(t, r) {
			t.Fatal("a new ETag went unseen")
		}
		sent.Store(0)
		if builds(t, r) || sent.Load() > 100_000 {
			t.Fatalf("the second call took %d bytes, or built", sent.Load())
		}
	}
}

func TestAWebFileIsKnownByItsContentAndListedWithNoSecret(t *testing.T) {
	folder := start(t)
	write(t, "site/a.jsonl", lines(1, 5))
	server := httptest.NewServer(http.FileServer(http.Dir("site")))
	defer server.Close()
	r := ofFile(strings.Replace(server.URL, "://", "://me:hush@", 1) + "/a.jsonl?signature=hush")
	first, second := builds(t, r), builds(t, r)
	write(t, "site/a.jsonl", lines(1, 6))
	if !first || second || !builds(t, r) {
		t.Fatal("want a build, none, and a build")
	}
	for _, item := range folder.Items() {
		about, err := cache.ReadAbout(item.Path)
		if err != nil || !slices.Equal(about.Sources, []string{server.URL + "/a.jsonl"}) {
			t.Fatal(about, err)
		}
	}
}

func TestAFileThatChangesAfterItWasReadIsNotCached(t *testing.T) {
	folder := start(t)
	write(t, "a.jsonl", lines(1, 5))
	write(t, "b.jsonl", lines(1, 5))
	r := ofFile("*.jsonl")
	r.Progress = func(p corpus.Progress) {
		if p.Bytes == p.TotalBytes {
			write(t, "a.jsonl", lines(1, 6))
		}
	}
	_, err := Load(t.Context(), r)
	wantError(t, err, `"a.jsonl" changed during the build`)
	if items := folder.Items(); items != nil {
		t.Fatal(items)
	}
}

func TestADatasetThatLostAFileIsBuiltAgainAlike(t *testing.T) {
	start(t)
	write(t, "a.jsonl", lines(3, 5))
	first := held(t, ofFile("a.jsonl"))
	want := fingerprint(t, first.Folder)
	for _, lost := range []string{"data/train", "about.json", "hold"} {
		must(t, os.RemoveAll(filepath.Join(first.Held.Dir, lost)))
		if !builds(t, ofFile("a.jsonl")) || fingerprint(t, first.Folder) != want {
			t.Fatalf("without %s, it did not come back", lost)
		}
	}
}

func TestAFailureOfTheSystemLeavesTheDatasetToItsReaders(t *testing.T) {
	start(t)
	write(t, "a.jsonl", lines(3, 5))
	first := held(t, ofFile("a.jsonl"))
	about := filepath.Join(first.Held.Dir, "about.json")
	must(t, os.Remove(about))
	must(t, os.Symlink(about, about)) // the one failure that a test can cause as root too
	_, err := Load(t.Context(), ofFile("a.jsonl"))
	wantError(t, err, syscall.ELOOP.Error(), "tokenfeed cache clear")
	if !disk.IsFolder(first.Folder) {
		t.Fatal("the dataset was removed")
	}
}

func TestACachedDatasetIsHeldAsAnInputAndAsLike(t *testing.T) {
	folder := start(t)
	write(t, "a.jsonl", lines(3, 5))
	write(t, "b.jsonl", lines(3, 6))
	first := held(t, ofFile("a.jsonl"))
	first.Held.Release()
	clearCache := func() {
		for _, item := range folder.Items() {
			_ = item.Remove()
		}
	}
	like := Request{Options: corpus.Options{Inputs: []corpus.Input{{Path: "b.jsonl"}}, Like: first.Folder}}
	like.Building = clearCache
	held(t, like)
	held(t, Request{Options: corpus.Options{Inputs: []corpus.Input{{Path: first.Folder}}}})
	clearCache()
	if !disk.IsFolder(first.Folder) {
		t.Fatal("a dataset in use was removed")
	}
}

func TestEveryCallWritesTheListsThatItNames(t *testing.T) {
	start(t)
	write(t, "tokenizer.json", wordTokenizer)
	write(t, "a.jsonl", strings.Repeat(`{"text": "a"}`+"\n", 2)+"{\n")
	r := Request{Options: corpus.Options{Inputs: []corpus.Input{{Path: "a.jsonl"}}, Tokenizer: "tokenizer.json"}}
	r.OnError, r.Rejects, r.Dropped = corpus.SkipOnError, "bad.jsonl", "dropped.jsonl"
	var err error
	r.Clean, err = steps.Parse("dedup", "")
	must(t, err)
	read := func() string {
		bad, _ := os.ReadFile(r.Rejects)
		dropped, _ := os.ReadFile(r.Dropped)
		return string(bad) + string(dropped)
	}
	held(t, r)
	want := read()
	write(t, r.Rejects, `{"file":"b.jsonl","line":7,"error":"another build's"}`)
	must(t, os.Remove(r.Dropped))
	if builds(t, r) || read() != want || strings.Count(want, "\n") != 2 {
		t.Fatalf("the lists were %q, and are now %q", want, read())
	}
}

func TestSkippedRecordsAreListedWhereTheNoteSays(t *testing.T) {
	start(t)
	write(t, "a.jsonl", lines(1, 5)+"{\n")
	r := ofFile("a.jsonl")
	r.OnError = corpus.SkipOnError
	list := held(t, r).Summary.Rejects
	if notes := held(t, r).Notes; !disk.IsFile(list) || !strings.Contains(fmt.Sprint(notes), list) {
		t.Fatalf("the list is %q, and the notes are %q", list, notes)
	}
}

func TestEvictionSparesWhatIsInUse(t *testing.T) {
	folder := start(t)
	t.Setenv("TOKENFEED_CACHE_BYTES", "1000000")
	for id, name := range []string{"a", "b", "c"} {
		write(t, name+".jsonl", lines(190, id))
	}
	write(t, "large.jsonl", lines(600, 5))
	mirror := filepath.Join(folder.Dir, "x"+cache.MirrorSuffix)
	write(t, mirror, strings.Repeat("x", 450_000))
	a, b := held(t, ofFile("a.jsonl")), held(t, ofFile("b.jsonl"))
	if disk.IsFile(mirror) {
		t.Fatal("a download stayed, past the bound")
	}
	_, err := Load(t.Context(), ofFile("c.jsonl"))
	wantError(t, err, "datasets in use take", "tokenfeed.build")
	b.Held.Release()
	_, err = Load(t.Context(), ofFile("large.jsonl"))
	wantError(t, err, "the cache may hold 1 MB", "tokenfeed.build")
	if !disk.IsFolder(b.Folder) {
		t.Fatal("a dataset was evicted for one that could not fit")
	}
	held(t, ofFile("c.jsonl"))
	if !disk.IsFolder(a.Folder) || disk.IsFolder(b.Folder) {
		t.Fatal("want only the released dataset evicted")
	}
}

func TestALargeDatasetIsRefusedLongBeforeItFillsTheCache(t *testing.T) {
	start(t)
	t.Setenv("TOKENFEED_CACHE_BYTES", "30000000")
	write(t, "a.jsonl", lines(4000, 5))
	write(t, "b.jsonl", "")
	must(t, os.Truncate("b.jsonl", 1<<30)) // its zeros would be a bad record
	r := ofFile("*.jsonl")
	var pause sync.Once
	r.Progress = func(p corpus.Progress) {
		if p.Examples > 3200 { // the monitor needs a moment
			pause.Do(func() { time.Sleep(5 * monitorInterval) })
		}
	}
	_, err := Load(t.Context(), r)
	wantError(t, err, "the dataset takes about", "tokenfeed.build")
}

// A rival is a call of Load whose rows come when the test sends them. Locks part it from others
// as they would another process.
type rival struct {
	rows   *io.PipeWriter
	cancel context.CancelFunc
	done   chan error
	result *Result
}

// startRival returns once the call builds or waits.
func startRival(t *testing.T, rows string) *rival {
	reader, writer := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	v, ready := &rival{rows: writer, cancel: cancel, done: make(chan error, 1)}, make(chan bool, 9)
	r := ofIDs(corpus.Input{Pipe: framed(rows)})
	r.Again, r.Waiting = map[int]io.Reader{0: reader}, func(string) { ready <- true }
	go func() {
		_, _ = writer.Write(nil) // returns at the first read
		ready <- true
	}()
	go func() {
		var err error
		v.result, err = Load(ctx, r)
		v.done <- err
	}()
	t.Cleanup(func() { _ = writer.Close() })
	<-ready
	return v
}

func (v *rival) send(rows string) { go func() { _, _ = io.Copy(v.rows, framed(rows)) }() }

func TestOneBuildsAndAnotherTakesOver(t *testing.T) {
	start(t)
	rows := lines(2, 5)
	first, second := startRival(t, rows), startRival(t, rows)
	first.cancel()
	wantError(t, <-first.done, "canceled")
	_, _ = second.rows.Write(nil)
	third := startRival(t, rows)
	second.send(rows)
	must(t, <-second.done)
	must(t, <-third.done)
	if second.result.Summary == nil || third.result.Summary != nil || second.result.Folder != third.result.Folder {
		t.Fatal("want the second to build for the third")
	}
}

func TestThoseWhoWaitGetTheFailureAndLaterCallsDoNot(t *testing.T) {
	start(t)
	rows := lines(2, 5)
	builder, waiter := startRival(t, rows), startRival(t, rows)
	builder.send(`{"ids": [-3]}`)
	failure := <-builder.done
	wantError(t, failure, "line 1")
	wantError(t, <-waiter.done, failure.Error())
	if !builds(t, ofIDs(corpus.Input{Pipe: framed(rows)})) {
		t.Fatal("want a build")
	}
}

func TestAStalledBuildIsReported(t *testing.T) {
	start(t)
	t.Setenv(timeoutVariable, "0.5")
	rows := lines(2, 5)
	builder, waiter := startRival(t, rows), startRival(t, rows)
	wantError(t, <-waiter.done, fmt.Sprintf("process %d on ", os.Getpid()), "no progress for 0.5 seconds")
	builder.send(rows)
	must(t, <-builder.done)
}
