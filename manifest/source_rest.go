package manifest

// RESTSource is dlt's rest_api configuration.
type RESTSource struct {
	Client           RESTClient      `yaml:"client" required:"true" doc:"What applies to every request."`
	ResourceDefaults RESTSettings    `yaml:"resource_defaults" doc:"Keys for every resource that does not state them."`
	Resources        []*RESTResource `yaml:"resources" required:"true" doc:"The endpoints to read."`
	Credentials      AuthSecrets     `yaml:"credentials" doc:"Secrets that auth leaves out."`
}

// RESTClient holds the settings that a source's requests share.
type RESTClient struct {
	BaseURL        string            `yaml:"base_url" required:"true" doc:"The URL that paths are joined to."`
	Headers        map[string]string `yaml:"headers" doc:"Headers for every request."`
	Auth           *Auth             `yaml:"auth" doc:"How to authenticate."`
	Paginator      *Paginator        `yaml:"paginator" doc:"How to find the next page. Default: detected."`
	RateLimit      string            `yaml:"rate_limit" doc:"The most requests to make: a number each second, or text such as 100/minute."`
	MaxConcurrency int               `yaml:"max_concurrency" doc:"The most requests in flight for the whole source."`
	Timeout        float64           `yaml:"timeout" doc:"Seconds to wait for a silent server. Default: runtime.request_timeout."`
	AllowedOrigins []string          `yaml:"allowed_origins" doc:"Other origins that links may lead to. They receive no credentials."`
	CABundle       string            `yaml:"ca_bundle" path:"true" doc:"A PEM file of further certificate authorities to trust."`
}

// RESTResource is one endpoint and the table that it fills.
type RESTResource struct {
	Pos          Pos    `yaml:"-"`
	Name         string `yaml:"name" short:"true" required:"true" doc:"The resource's name, and its table's."`
	Data         []any  `yaml:"data" doc:"Rows written here, in place of an endpoint."`
	RESTSettings `yaml:",inline"`
}

// RESTSettings are the keys of a resource that resource_defaults may hold too.
type RESTSettings struct {
	Endpoint          Endpoint `yaml:"endpoint" doc:"The request, or only its path."`
	Selected          *bool    `yaml:"selected" doc:"false fetches it only for the resources that depend on it."`
	IncludeFromParent []string `yaml:"include_from_parent" doc:"Parent fields to copy into each row, as _<parent>_<field>."`
	Parallelized      *bool    `yaml:"parallelized" doc:"Read 32 parents at a time, in place of 8."`
	MaxConcurrency    int      `yaml:"max_concurrency" doc:"How many parents to read at a time."`
	_                 struct{} `ignored:"parent_table_name"`
	Hints             `yaml:",inline"`
}

// Endpoint describes the requests of one resource.
type Endpoint struct {
	Path            string               `yaml:"path" short:"true" doc:"Joined to base_url. Default: the resource's name."`
	Method          string               `yaml:"method" enum:"GET|POST" doc:"Default: GET."`
	Params          []*Param             `yaml:"params" doc:"Query parameters."`
	JSON            map[string]any       `yaml:"json" doc:"A JSON body."`
	Data            any                  `yaml:"data" doc:"A form, or a body as text."`
	Headers         map[string]string    `yaml:"headers" doc:"Headers, laid over the client's."`
	Auth            *Auth                `yaml:"auth" default:"inherit" doc:"Replaces the client's; null sends none."`
	Paginator       *Paginator           `yaml:"paginator" doc:"Replaces the client's."`
	DataSelector    string               `yaml:"data_selector" doc:"The JSONPath of the rows. Default: detected."`
	ResponseActions []ResponseAction     `yaml:"response_actions" doc:"Responses to ignore, retry or refuse."`
	Incremental     *EndpointIncremental `yaml:"incremental" doc:"A cursor, and the parameters that send it."`
}

// EndpointIncremental is a cursor that is sent to an API.
type EndpointIncremental struct {
	StartParam  string `yaml:"start_param" doc:"The parameter that receives the start value."`
	EndParam    string `yaml:"end_param" doc:"The parameter that receives end_value."`
	Incremental `yaml:",inline"`
}

// Param is a query parameter: a value, a parent's field or a cursor.
type Param struct {
	Name     string       `yaml:"-" key:"true"`
	Value    any          `yaml:"value" short:"true" doc:"A value or a list of values; null is left out."`
	Type     string       `yaml:"type" enum:"resolve|incremental" doc:"Where the value comes from."`
	Resource string       `yaml:"resource" doc:"resolve: the parent resource."`
	Field    string       `yaml:"field" doc:"resolve: the JSONPath of the parent's field."`
	Cursor   *Incremental `yaml:",inline" when:"incremental"`
}

// ResponseAction acts on the responses that meet all of its conditions.
type ResponseAction struct {
	StatusCode int    `yaml:"status_code" doc:"The status to match."`
	Content    string `yaml:"content" doc:"Text that the body must contain."`
	When       string `yaml:"when" doc:"An expression over status, headers, body and text."`
	Action     string `yaml:"action" required:"true" doc:"ignore, retry or fail."`
}

// Paginator says how to get from one page to the next.
type Paginator struct {
	Type string `yaml:"type" short:"true" required:"true" enum:"auto|single_page|json_link|json_response|header_link|header_cursor|cursor|offset|page_number" doc:"The kind of paging."`

	NextURLPath  string `yaml:"next_url_path" doc:"json_link: the path of the link. Default: next."`
	LinksNextKey string `yaml:"links_next_key" doc:"header_link: the relation to follow. Default: next."`

	CursorKey      string `yaml:"cursor_key" doc:"header_cursor: the header. Default: next."`
	CursorPath     string `yaml:"cursor_path" doc:"cursor: the path of the cursor. Default: cursors.next."`
	CursorParam    string `yaml:"cursor_param" doc:"The parameter that sends the cursor. Default: cursor."`
	CursorBodyPath string `yaml:"cursor_body_path" doc:"Send the cursor at this path of the JSON body."`

	Limit          int64  `yaml:"limit" doc:"offset: rows to ask for."`
	Offset         int64  `yaml:"offset" doc:"offset: where to start."`
	OffsetParam    string `yaml:"offset_param" doc:"Default: offset."`
	OffsetBodyPath string `yaml:"offset_body_path" doc:"Send the offset at this path of the JSON body."`
	LimitParam     string `yaml:"limit_param" doc:"Default: limit."`
	LimitBodyPath  string `yaml:"limit_body_path" doc:"Send the limit at this path of the JSON body."`
	MaximumOffset  *int64 `yaml:"maximum_offset" doc:"Stop before this offset."`

	BasePage     int64  `yaml:"base_page" doc:"page_number: the number of the API's first page. Default: 0."`
	Page         *int64 `yaml:"page" doc:"The page to start at. Default: base_page."`
	PageParam    string `yaml:"page_param" doc:"Default: page."`
	PageBodyPath string `yaml:"page_body_path" doc:"Send the page at this path of the JSON body."`
	MaximumPage  *int64 `yaml:"maximum_page" doc:"Stop before this page."`

	TotalPath          string `yaml:"total_path" default:"total" doc:"The path of the number of rows (offset) or pages (page_number); null if there is none."`
	HasMorePath        string `yaml:"has_more_path" doc:"The path of a flag that says whether pages follow."`
	StopAfterEmptyPage *bool  `yaml:"stop_after_empty_page" doc:"Default: true for offset and page_number, false for cursor."`
}

// Auth says how requests are authenticated.
type Auth struct {
	Type        string `yaml:"type" short:"true" enum:"bearer|api_key|http_basic|oauth2_client_credentials|oauth2_refresh_token|inherit" doc:"Default: bearer."`
	AuthSecrets `yaml:",inline"`

	Name                   string            `yaml:"name" doc:"api_key: the header, parameter or cookie. Default: Authorization."`
	Location               string            `yaml:"location" enum:"header|query|param|cookie" doc:"api_key: where to send it. Default: header."`
	AccessTokenRequestData map[string]string `yaml:"access_token_request_data" doc:"OAuth2: further fields of the token request."`
	DefaultTokenExpiration int               `yaml:"default_token_expiration" doc:"OAuth2: seconds that a token lasts if the reply does not say. Default: 3600."`
	ClientAuth             string            `yaml:"client_auth" enum:"body|basic" doc:"OAuth2: how the client's id and secret are sent. Default: body."`
}

// AuthSecrets are the values of an Auth that may come from the settings.
type AuthSecrets struct {
	Token          Secret `yaml:"token" doc:"bearer: the token."`
	APIKey         Secret `yaml:"api_key" doc:"api_key: the key."`
	Username       string `yaml:"username" doc:"http_basic: the user."`
	Password       Secret `yaml:"password" doc:"http_basic: the password."`
	AccessTokenURL string `yaml:"access_token_url" doc:"OAuth2: where tokens are issued."`
	ClientID       string `yaml:"client_id" doc:"OAuth2: the client."`
	ClientSecret   Secret `yaml:"client_secret" doc:"OAuth2: the client's secret."`
	RefreshToken   Secret `yaml:"refresh_token" doc:"oauth2_refresh_token: the refresh token."`
	AccessToken    Secret `yaml:"access_token" doc:"Accepted from dlt; no effect."`
}
