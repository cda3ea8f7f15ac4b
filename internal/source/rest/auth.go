package rest

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"silt/internal/fault"
	"silt/manifest"
)

// authenticator signs requests. nil sends nothing.
type authenticator struct {
	location, name, value string
	oauth                 *oauth // gives the value, if set
}

func (c *client) newAuthenticator(config manifest.Auth, fallback manifest.AuthSecrets, source string) (*authenticator, error) {
	s := manifest.Overlay(config.AuthSecrets, fallback)
	c.secrets.Add(s.Token.Reveal(), s.APIKey.Reveal(), s.Password.Reveal(), s.ClientSecret.Reveal(), s.RefreshToken.Reveal())
	var err error
	need := func(key, value string) string {
		if value == "" && err == nil {
			err = fault.WithHint(fmt.Errorf("auth needs %s", key), "Set it under auth, in .dlt/secrets.toml under [sources.%s.credentials], or as %s.",
				source, strings.ToUpper("sources__"+source+"__credentials__"+key))
		}
		return value
	}
	a := &authenticator{location: "header", name: "Authorization"}
	switch config.Type {
	case "api_key":
		a.location, a.name, a.value = cmp.Or(config.Location, a.location), cmp.Or(config.Name, a.name), need("api_key", s.APIKey.Reveal())
	case "http_basic":
		if s.Password == "" { // the user name is an API key
			c.secrets.Add(s.Username)
		}
		need("username", s.Username+s.Password.Reveal()) // some APIs want one of the two empty
		a.value = c.basic(s.Username, s.Password.Reveal())
	case "oauth2_client_credentials", "oauth2_refresh_token":
		address := need("access_token_url", s.AccessTokenURL)
		if config.Type == "oauth2_refresh_token" {
			need("refresh_token", s.RefreshToken.Reveal())
		} else {
			need("client_id", s.ClientID)
			need("client_secret", s.ClientSecret.Reveal())
		}
		if config.AuthSecrets = s; err == nil {
			a.oauth, err = c.newOAuth(config, address)
		}
	default:
		a.value = "Bearer " + need("token", s.Token.Reveal())
	}
	return a, err
}

func (c *client) basic(user, password string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	c.secrets.Add(encoded)
	return "Basic " + encoded
}

// credential returns the value to send, getting a token if one is needed.
func (a *authenticator) credential(ctx context.Context) (string, error) {
	switch {
	case a == nil:
		return "", nil
	case a.oauth != nil:
		return a.oauth.bearer(ctx)
	}
	return a.value, nil
}

func (a *authenticator) sign(r *http.Request, credential string) {
	switch {
	case a == nil:
	case a.location == "header":
		r.Header.Set(a.name, credential)
	case a.location == "cookie":
		r.AddCookie(&http.Cookie{Name: a.name, Value: credential})
	default:
		setParam(r.URL, a.name, credential)
	}
}

// expire discards a token that was refused, and reports whether another can be had.
func (a *authenticator) expire(credential string) bool {
	if a == nil || a.oauth == nil {
		return false
	}
	a.oauth.mu.Lock()
	defer a.oauth.mu.Unlock()
	if a.oauth.token == credential { // else another request has renewed it already
		a.oauth.token = ""
	}
	return true
}

// oauth gets and renews access tokens.
type oauth struct {
	client   *client
	request  request
	lifetime time.Duration

	mu      sync.Mutex
	form    url.Values
	token   string
	expires time.Time
	failure error // a refusal stands for the run, so that waiting requests do not each ask again
}

func (c *client) newOAuth(config manifest.Auth, address string) (*oauth, error) {
	u, err := parseURL(address)
	if err != nil {
		return nil, fmt.Errorf("access_token_url: %w", err)
	}
	o := &oauth{
		client:   c,
		request:  request{method: http.MethodPost, url: u, home: originOf(u), header: http.Header{"Content-Type": {formType}, "Accept": {"application/json"}}},
		lifetime: time.Duration(cmp.Or(config.DefaultTokenExpiration, 3600)) * time.Second,
		form:     url.Values{"grant_type": {"client_credentials"}},
	}
	fields := map[string]string{"client_id": config.ClientID, "client_secret": config.ClientSecret.Reveal()}
	if config.ClientAuth == "basic" {
		o.request.header.Set("Authorization", c.basic(url.QueryEscape(config.ClientID), url.QueryEscape(config.ClientSecret.Reveal())))
		clear(fields)
	}
	if config.Type == "oauth2_refresh_token" {
		fields["grant_type"], fields["refresh_token"] = "refresh_token", config.RefreshToken.Reveal()
	}
	for name, value := range config.AccessTokenRequestData {
		fields[name] = value
		c.secrets.addNamed(name, value)
	}
	for name, value := range fields {
		if value != "" {
			o.form.Set(name, value)
		}
	}
	return o, nil
}

func (o *oauth) bearer(ctx context.Context) (string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failure != nil || o.token != "" && time.Now().Before(o.expires) {
		return o.token, o.failure
	}
	err := o.renew(ctx)
	if err != nil {
		err = fmt.Errorf("access token: %w", err)
	}
	if ctx.Err() == nil {
		o.failure = err
	}
	return o.token, err
}

func (o *oauth) renew(ctx context.Context) error {
	o.request.body = o.form.Encode()
	response, err := o.client.fetch(ctx, &o.request, &policy{})
	if err != nil {
		return err
	}
	var reply struct {
		AccessToken  string `json:"access_token"`
		RefreshToken string `json:"refresh_token"`
		ExpiresIn    any    `json:"expires_in"`
		Error        any    `json:"error"`
	}
	if json.Unmarshal(response.body, &reply) != nil || reply.AccessToken == "" {
		problem := o.request.String() + ": the reply has no access_token"
		if reply.Error != nil {
			problem += ": " + spell(reply.Error)
		}
		return errors.New(problem)
	}
	o.client.secrets.Add(reply.AccessToken, reply.RefreshToken)
	lifetime, err := time.ParseDuration(spell(reply.ExpiresIn) + "s")
	if err != nil {
		lifetime = o.lifetime
	}
	o.token, o.expires = "Bearer "+reply.AccessToken, time.Now().Add(lifetime-min(lifetime/10, 30*time.Second))
	if old := o.form.Get("refresh_token"); old != "" && reply.RefreshToken != "" && reply.RefreshToken != old {
		o.form.Set("refresh_token", reply.RefreshToken)
		o.client.log.Warn("the API issued a new refresh token; it is used for this run and not stored, so the configured one may stop working")
	}
	return nil
}
