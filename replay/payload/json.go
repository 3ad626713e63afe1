package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/go-faster/jx"
)

var (
	byteOrderMark = []byte("\xef\xbb\xbf")
	errTooDeep    = fmt.Errorf("it nests past the limit of %d levels", MaxDepth)
	errNotJSON    = errors.New("it is not one JSON value")
)

// decodeJSON keeps numbers as their digits, so that big integers and decimals stay exact.
func decodeJSON(data []byte) (any, error) {
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(bytes.TrimPrefix(data, byteOrderMark))
	value, err := decodeValue(d, 0)
	if err == nil && d.Skip() != io.EOF { //nolint:errorlint // Only a bare EOF means that nothing follows.
		return nil, errNotJSON
	}
	return value, err
}

func decodeValue(d *jx.Decoder, depth int) (any, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	switch d.Next() {
	case jx.Object:
		object := map[string]any{}
		return object, d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
			name := string(key)
			object[name], err = decodeValue(d, depth+1)
			return err
		})
	case jx.Array:
		array := []any{}
		err := d.Arr(func(d *jx.Decoder) error {
			element, err := decodeValue(d, depth+1)
			array = append(array, element)
			return err
		})
		return array, err
	case jx.String:
		return d.Str()
	case jx.Number:
		digits, err := d.Raw()
		return json.Number(bytes.TrimSpace(digits)), err
	case jx.Bool:
		return d.Bool()
	case jx.Null:
		return nil, d.Null()
	default:
		return nil, errNotJSON
	}
}

// expandLogEvents recognises what a CloudWatch Logs subscription sends, and gives
// each log event whose message is JSON a decoded "value" beside it.
func expandLogEvents(document any) bool {
	envelope, _ := document.(map[string]any)
	events, ok := envelope["logEvents"].([]any)
	if !ok || envelope["messageType"] == nil {
		return false
	}
	for _, event := range events {
		fields, _ := event.(map[string]any)
		if message, ok := fields["message"].(string); ok {
			if value, err := decodeJSON([]byte(message)); err == nil {
				fields["value"] = value
			}
		}
	}
	return true
}
