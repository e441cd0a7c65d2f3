package admission

import (
	"errors"
	"net/url"
	"strings"
)

// baseURL is where the API server finds the controller. It is a flag value, and
// its zero value is unset.
type baseURL struct{ base, host string }

// Set accepts https://host and https://host:port.
func (u *baseURL) Set(text string) error {
	parsed, err := url.Parse(text)
	if err != nil {
		return err
	}
	base := "https://" + parsed.Host
	if parsed.Hostname() == "" || strings.TrimSuffix(parsed.String(), "/") != base {
		return errors.New("must be https://host or https://host:port, with nothing else")
	}
	*u = baseURL{base: base, host: parsed.Hostname()}
	return nil
}

func (u *baseURL) String() string { return u.base }

// Type names the value in a flag's help.
func (*baseURL) Type() string { return "URL" }
