package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/zeebo/xxh3"

	"silt/internal/parquet"
	"silt/internal/record"
	"silt/internal/source"
)

// remoteAhead is how many small remote files are fetched at once.
const remoteAhead = 16

type opener func() (io.ReadCloser, error)

// openAhead yields each file with a way to open it. The files of a split
// are small if there are several, and remote ones are then fetched early.
func (s *Source) openAhead(ctx context.Context, files []file) iter.Seq2[file, opener] {
	return func(yield func(file, opener) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		openers := make([]opener, len(files))
		for i, next := 0, 0; i < len(files) && ctx.Err() == nil; i++ {
			for ; next < min(i+remoteAhead, len(files)); next++ {
				f := files[next]
				openers[next] = func() (io.ReadCloser, error) { return s.place.open(ctx, f) }
				if s.place.remote() && len(files) > 1 && f.Size > 0 {
					openers[next] = fetch(openers[next])
				}
			}
			if !yield(files[i], openers[i]) {
				return
			}
			openers[i] = nil
		}
	}
}

func fetch(open opener) opener {
	var content []byte
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		var r io.ReadCloser
		if r, err = open(); err == nil {
			content, err = io.ReadAll(r)
			err = errors.Join(err, r.Close())
		}
	}()
	return func() (io.ReadCloser, error) {
		<-done
		return inMemory{bytes.NewReader(content)}, err
	}
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// seekable is a file that can be read in any order.
type seekable interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// readFile emits a file's records, and under only_new_files returns the hash of its content.
func (s *Source) readFile(ctx context.Context, r *resource, f file, open opener, sink source.Sink) (content string, err error) {
	in := &input{name: s.place.name(f.Key), resource: r, env: s.env}
	form, err := formatOf(f.Key, r.options.Format)
	if err != nil {
		return "", in.wrap(err)
	}
	body, err := open()
	if err != nil {
		return "", in.wrap(err)
	}
	defer func() { _ = body.Close() }()
	if _, ok := body.(seekable); !ok && (form.seeks() || f.Loaded != "") {
		copied, err := s.spool(body)
		if err != nil {
			return "", in.wrap(err)
		}
		body = copied
	}
	hash := xxh3.New()
	in.stream = &counter{Reader: body}
	if r.onlyNew() && (form.seeks() || f.Loaded != "") {
		if err := hashAhead(hash, body.(seekable)); err != nil || short(hash.Sum128(), contentLength) == f.Loaded {
			return f.Loaded, in.wrap(err)
		}
	} else if r.onlyNew() {
		in.stream.Reader = io.TeeReader(body, hash)
	}
	var reported int64
	in.emit = func(b record.Batch) error {
		chunk := source.Chunk{Resource: r.name, Batch: b, Bytes: in.stream.count - reported}
		reported = in.stream.count
		return sink.Emit(chunk)
	}
	if form.seeks() {
		err = s.readWhole(ctx, in, form, body.(seekable), f.Size)
	} else {
		err = in.readText(form)
	}
	return short(hash.Sum128(), contentLength), err
}

func (s *Source) readWhole(ctx context.Context, in *input, form format, whole seekable, size int64) error {
	if form.compression != "" {
		stream, err := in.decompress(form)
		if err != nil {
			return err
		}
		if whole, err = s.spool(stream); err != nil {
			return in.wrap(err)
		}
		defer func() { _ = whole.Close() }()
	}
	if form.name == "xlsx" {
		return in.readSheet(whole)
	}
	return parquet.Read(ctx, whole, in.name, func(batch record.Batch, done float64) error {
		in.stream.count = int64(done * float64(size))
		return in.emit(batch)
	})
}

func hashAhead(hash io.Writer, whole seekable) error {
	if _, err := io.Copy(hash, whole); err != nil {
		return err
	}
	_, err := whole.Seek(0, io.SeekStart)
	return err
}

// spool copies a stream to a file that is gone once it is closed, and closes the stream.
func (s *Source) spool(stream io.ReadCloser) (seekable, error) {
	defer func() { _ = stream.Close() }()
	if err := os.MkdirAll(s.env.Dir, 0o700); err != nil {
		return nil, err
	}
	temp, err := os.CreateTemp(s.env.Dir, "input-*")
	if err != nil {
		return nil, err
	}
	err = os.Remove(temp.Name())
	if err == nil {
		_, err = io.Copy(temp, stream)
	}
	if err == nil {
		_, err = temp.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, temp.Close())
	}
	return temp, nil
}

type counter struct {
	io.Reader
	count int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}

func (in *input) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", in.name, err)
}
