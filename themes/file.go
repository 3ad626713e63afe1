package themes

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// File is a user's theme as it is stored: a built-in theme with some colours changed.
type File struct {
	Base string `toml:"base"`
	Palette
}

var hexColor = regexp.MustCompile(`^#([[:xdigit:]]{3}){1,2}$`)

// Theme checks the file's colours, and takes those that it leaves out from its base.
func (f File) Theme(name string) (Theme, error) {
	theme, err := Find(Builtin(), cmp.Or(f.Base, Dark.Name))
	if err != nil {
		return Theme{}, err
	}
	theme.Name = name
	own := f.roles()
	for i, role := range theme.roles() {
		*role = cmp.Or(strings.ToLower(strings.TrimSpace(*own[i])), *role)
		if !hexColor.MatchString(*role) {
			return Theme{}, fmt.Errorf(`%.40q is not a colour; write one like "#82aaff"`, *role)
		}
	}
	return theme, nil
}

func (p *Palette) roles() []*string {
	return []*string{
		&p.Background, &p.Text, &p.Muted, &p.Border, &p.Selection, &p.Accent,
		&p.Good, &p.Warning, &p.Critical, &p.Key, &p.String, &p.Number,
	}
}
