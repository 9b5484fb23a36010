// Reading [[credential]] sections and presets into the credentials of a session.
#pragma once

#include "host/host.hpp"
#include "policy/config/layer.hpp"
#include "policy/model/session.hpp"

namespace policy {

// Where distributions keep the certificates that they trust.
inline constexpr std::array system_bundles = {"/etc/ssl/certs/ca-certificates.crt",
                                              "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"};

// Adds a layer's section, in place of any earlier one for the same variable.
void add_credential(Policy& policy, const Section& section, const Context& context);

// When all layers are merged: adds those of the `credentials` setting, and drops those whose variable is
// unset.
void resolve_credentials(Session& session, const Context& context, sys::Strings& warnings);

// Whether TEXT holds the secret that the credential takes from the LAUNCH's environment.
bool reveals(const Credential& credential, const sys::Environment& launch, const std::string& text);
// Those of the LAUNCH that belong to a credential, or hold a copy of its secret.
sys::Strings secret_variables(const Policy& policy, const sys::Environment& launch);

// What the sandbox holds instead of the secret. It is the same in the session's jobs.
std::string placeholder_of(const Session& session, size_t index);

// The secrets that the credentials take from the LAUNCH's environment, by variable.
sys::Environment secrets_in(const sys::Environment& launch, const Policy& policy);

// By these a user names the bundles that servers are verified with, besides SSL_CERT_FILE.
inline constexpr std::array extra_trust_variables = {"NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"};

// By these, programs find a bundle of their own.
inline constexpr std::array trust_variables = {
    "SSL_CERT_FILE",       "CURL_CA_BUNDLE",       "GIT_SSL_CAINFO",   "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "HTTPLIB2_CA_CERTS"};

} // namespace policy
