package importsource

// Reasons why the source gives no usable certificate.
const (
	InvalidSpec          = "InvalidSpec"
	CredentialsRequired  = "CredentialsRequired"
	InvalidCredentials   = "InvalidCredentials"
	AccessDenied         = "AccessDenied"
	NotFound             = "NotFound"
	SeveralMatches       = "SeveralMatches"
	NotExportable        = "NotExportable"
	NotIssued            = "NotIssued"
	Expired              = "Expired"
	Revoked              = "Revoked"
	Throttled            = "Throttled"
	Unreachable          = "Unreachable"
	SourceError          = "SourceError"
	MalformedCertificate = "MalformedCertificate"
	MalformedKey         = "MalformedKey"
	KeyMismatch          = "KeyMismatch"
	NameMismatch         = "NameMismatch"
)
