package verify

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"github.com/parquet-go/parquet-go"

	"github.com/shardscope/shardscope/internal/storage"
	"github.com/shardscope/shardscope/internal/text"
	"github.com/shardscope/shardscope/replay/payload"
)

// The columns that place a row in the stream.
const (
	sequenceColumn = iota
	subColumn
	shardColumn
	streamColumn
	columns
)

// columnOf knows the columns in camel case, snake case and capitals.
func columnOf(name string) (int, bool) {
	switch strings.ToLower(strings.ReplaceAll(strings.TrimSpace(name), "_", "")) {
	case "sequencenumber":
		return sequenceColumn, true
	case "subsequencenumber":
		return subColumn, true
	case "shardid", "shard":
		return shardColumn, true
	case "streamname":
		return streamColumn, true
	default:
		return 0, false
	}
}

// A row is one row of an output. Its columns are "" where absent.
type row struct {
	columns [columns]string
	// fields is the whole row, and is read only for a match by id.
	fields map[string]any
}

const maxLine = 64 << 20

// rows gives every row of every file. The row is reused.
func (o *Output) rows(ctx context.Context, whole bool, each func(*row) error) error {
	for _, name := range o.files {
		if err := o.rowsOf(ctx, name, whole, each); err != nil {
			return fmt.Errorf("read %s in the output %s: %w", name, o.location, err)
		}
	}
	return nil
}

func (o *Output) rowsOf(ctx context.Context, name string, whole bool, each func(*row) error) error {
	file, err := o.store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewReader(file)
	if magic, _ := buffered.Peek(4); string(magic) == "PAR1" {
		local, ok := file.(*os.File)
		if !ok {
			// Parquet is read from its end.
			if local, err = os.CreateTemp("", "shardscope-output-"); err != nil {
				return err
			}
			defer os.Remove(local.Name())
			defer local.Close()
			if _, err := io.Copy(local, buffered); err != nil {
				return err
			}
		}
		return parquetRows(local, whole, each)
	}
	content, err := storage.Decompress(name, buffered)
	if err != nil {
		return err
	}
	defer content.Close()
	return jsonRows(text.NewReader(content), whole, each)
}

func jsonRows(content io.Reader, whole bool, each func(*row) error) error {
	lines := bufio.NewScanner(content)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	parser := jsonParser{whole: whole, known: map[string]int{}}
	for n := 1; lines.Scan(); n++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		if err := parser.parse(line); err != nil {
			return fmt.Errorf("line %d is not a JSON object (%w); the output must be JSON lines or Parquet", n, err)
		}
		if err := each(&parser.row); err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line is longer than the limit of %s", text.Bytes(maxLine))
	}
	return lines.Err()
}

type jsonParser struct {
	whole   bool
	row     row
	decoder jx.Decoder
	// known spares each line's names from being folded again. Another column is -1.
	known map[string]int
}

func (p *jsonParser) parse(line []byte) error {
	p.row = row{}
	p.decoder.ResetBytes(line)
	if err := p.decoder.ObjBytes(p.field); err != nil {
		return err
	}
	if !errors.Is(p.decoder.Skip(), io.EOF) {
		return errors.New("more follows the object")
	}
	if p.whole {
		p.row.fields, _ = new(payload.Decoder).Decode(line).Data.(map[string]any)
	}
	return nil
}

func (p *jsonParser) field(d *jx.Decoder, name []byte) (err error) {
	const mostNames = 1000
	column, seen := p.known[string(name)]
	if !seen {
		if column, seen = columnOf(string(name)); !seen {
			column = -1
		}
		if len(p.known) < mostNames {
			p.known[string(name)] = column
		}
	}
	switch next := d.Next(); {
	case column >= 0 && next == jx.String:
		p.row.columns[column], err = d.Str()
	case column >= 0 && next == jx.Number:
		var number jx.Num
		number, err = d.Num()
		p.row.columns[column] = string(number)
	default:
		err = d.Skip()
	}
	return err
}

func parquetRows(local *os.File, whole bool, each func(*row) error) (err error) {
	defer func() {
		// The library panics on some damaged files, and on schemas that it does not support.
		if problem := recover(); problem != nil {
			err = fmt.Errorf("the Parquet file is damaged or not supported: %v", problem)
		}
	}()
	info, err := local.Stat()
	if err != nil {
		return err
	}
	file, err := parquet.OpenFile(local, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return fmt.Errorf("the Parquet file is damaged or unfinished: %w", err)
	}
	schema, wanted := file.Schema(), parquet.Group{}
	for _, field := range schema.Fields() {
		if _, ok := columnOf(field.Name()); ok && field.Leaf() {
			wanted[field.Name()] = field
		}
	}
	if !whole && len(wanted) > 0 {
		schema = parquet.NewSchema(schema.Name(), wanted)
	}
	reader := parquet.NewGenericReader[any](file, schema)
	defer reader.Close()
	return eachParquetRow(reader, whole, each)
}

func eachParquetRow(reader *parquet.GenericReader[any], whole bool, each func(*row) error) error {
	schema, known := reader.Schema(), map[int]int{}
	for leaf, path := range schema.Columns() {
		if column, ok := columnOf(path[0]); ok && len(path) == 1 {
			known[leaf] = column
		}
	}
	var out row
	batch, count := make([]parquet.Row, 256), 0
	for {
		n, err := reader.ReadRows(batch)
		for _, values := range batch[:n] {
			out = row{columns: columnsOf(values, known)}
			if count++; whole {
				out.fields = map[string]any{}
				if err := schema.Reconstruct(&out.fields, values); err != nil {
					return err
				}
				asJSON(out.fields)
			}
			if err := each(&out); err != nil {
				return fmt.Errorf("row %d: %w", count, err)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func columnsOf(values parquet.Row, known map[int]int) (found [columns]string) {
	for _, value := range values {
		if column, ok := known[value.Column()]; ok && !value.IsNull() {
			found[column] = value.String()
		}
	}
	return found
}

// asJSON turns Parquet's values, in place, into those that Spark's JSON sink would have given jq.
func asJSON(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, field := range v {
			v[name] = asJSON(field)
		}
	case []any:
		for i, item := range v {
			v[i] = asJSON(item)
		}
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case int32:
		return int(v)
	case int64:
		return int(v)
	case float32:
		wide, _ := strconv.ParseFloat(fmt.Sprint(v), 64)
		return wide
	case nil, bool, string, float64:
	default:
		return fmt.Sprint(v)
	}
	return value
}
