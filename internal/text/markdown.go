package text

import "strings"

// markdownSyntax includes @, so that a payload cannot call a whole channel.
var markdownSyntax = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "<", "&lt;", "&", "&amp;", "~", `\~`, "@", "&#64;")

// Markdown is Safe for a Markdown page: the words stay words.
func Markdown(words string) string { return markdownSyntax.Replace(Safe(words)) }
