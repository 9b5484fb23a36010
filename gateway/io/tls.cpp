#include "gateway/io/tls.hpp"

#include "build_config.hpp"
#include "policy/config/credentials.hpp"
#include "sys/error.hpp"
#include "sys/ip.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace gateway {
namespace {

using Key = std::shared_ptr<EVP_PKEY>;
using Certificate = std::shared_ptr<X509>;
constexpr long day = 24L * 60 * 60;
constexpr size_t max_servers = 256;

void require(bool succeeded) {
    if (succeeded) return;
    const char* reason = ERR_reason_error_string(ERR_get_error());
    sys::fail("cannot set up TLS: ", reason == nullptr ? "OpenSSL gives no reason" : reason);
}

template <class T>
std::shared_ptr<T> own(T* object, void (*release)(T*)) {
    require(object != nullptr);
    return {object, release};
}

Key make_key() {
    const auto context = own(EVP_PKEY_CTX_new_id(EVP_PKEY_EC, nullptr), EVP_PKEY_CTX_free);
    EVP_PKEY* key = nullptr;
    require(EVP_PKEY_keygen_init(context.get()) > 0 &&
            EVP_PKEY_CTX_set_ec_paramgen_curve_nid(context.get(), NID_X9_62_prime256v1) > 0 &&
            EVP_PKEY_keygen(context.get(), &key) > 0);
    return own(key, EVP_PKEY_free);
}

using Extensions = std::vector<std::pair<int, std::string>>;

// Without an ISSUER it is self-signed.
Certificate certify(const Key& key, Extensions extensions, X509* issuer, const Key& issuer_key) {
    Certificate certificate = own(X509_new(), X509_free);
    X509* made = certificate.get();
    const std::string serial = sys::random_token();
    const std::string name = sys::cat("agent-sandbox ", issuer == nullptr ? "session " : "gateway ", serial);
    if (issuer == nullptr) issuer = made;
    require(X509_set_version(made, 2) &&
            ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), std::stoull(serial, nullptr, 16)) &&
            X509_gmtime_adj(X509_getm_notBefore(made), -day) &&
            X509_gmtime_adj(X509_getm_notAfter(made), 365 * day) &&
            X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                       reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) &&
            X509_set_issuer_name(made, X509_get_subject_name(issuer)) && X509_set_pubkey(made, key.get()));
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
    sys::append(extensions,
                {{NID_subject_key_identifier, "hash"}, {NID_authority_key_identifier, "keyid:always"}});
    for (const auto& [id, value] : extensions)
        require(X509_add_ext(
            made, own(X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()), X509_EXTENSION_free).get(),
            -1));
    require(X509_sign(made, issuer_key.get(), EVP_sha256()) > 0);
    return certificate;
}

std::string pem_of(const auto& write) {
    const auto memory = own(BIO_new(BIO_s_mem()), BIO_free_all);
    require(write(memory.get()));
    std::string text(BIO_ctrl_pending(memory.get()), '\0');
    BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
    return text;
}

std::shared_ptr<SSL_CTX> make_context() {
    auto context = own(SSL_CTX_new(TLS_method()), SSL_CTX_free);
    require(SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION));
    SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
    SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF); // HTTP's own framing shows a cut
#endif
    SSL_CTX_set_read_ahead(context.get(), 1);
    return context;
}

bool trust_system(SSL_CTX* context) {
    if (!build::is_portable) return SSL_CTX_set_default_verify_paths(context) != 0;
    return std::ranges::any_of(policy::system_bundles, [&](const char* bundle) {
        return SSL_CTX_load_verify_locations(context, bundle, nullptr) != 0;
    });
}

} // namespace

Authority make_authority(const sys::Strings& hosts) {
    std::string constraints =
        "critical,excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:0:0:0:0:0:0:0:0/0:0:0:0:0:0:0:0";
    for (const auto& host : hosts) constraints += ",permitted;DNS:" + host;
    const Key key = make_key();
    const Certificate certificate = certify(key,
                                            {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                             {NID_key_usage, "critical,keyCertSign"},
                                             {NID_name_constraints, constraints}},
                                            nullptr, key);
    return {pem_of([&](BIO* to) {
                return PEM_write_bio_PrivateKey(to, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
            }),
            pem_of([&](BIO* to) { return PEM_write_bio_X509(to, certificate.get()); })};
}

Tls TlsContexts::as_server(const std::string& name) {
    if (servers_.size() >= max_servers) servers_.clear();
    if (!servers_.contains(name)) {
        const auto pem =
            own(BIO_new_mem_buf(authority.data(), static_cast<int>(authority.size())), BIO_free_all);
        const Key signer = own(PEM_read_bio_PrivateKey(pem.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
        const Certificate issuer = own(PEM_read_bio_X509(pem.get(), nullptr, nullptr, nullptr), X509_free);
        const Key key = make_key();
        const Certificate certificate = certify(key,
                                                {{NID_basic_constraints, "critical,CA:FALSE"},
                                                 {NID_key_usage, "critical,digitalSignature"},
                                                 {NID_ext_key_usage, "serverAuth"},
                                                 {NID_subject_alt_name, "DNS:" + name}},
                                                issuer.get(), signer);
        const auto context = make_context();
        require(SSL_CTX_use_cert_and_key(context.get(), certificate.get(), key.get(), nullptr, 1));
        servers_[name] = context;
    }
    Tls tls = own(SSL_new(servers_[name].get()), SSL_free);
    SSL_set_accept_state(tls.get());
    return tls;
}

Tls TlsContexts::as_client(const std::string& name) {
    if (!client_) {
        const auto context = make_context();
        const auto trust = [&](const char* variable) {
            return SSL_CTX_load_verify_locations(context.get(), sys::lookup(environment_, variable).c_str(),
                                                 nullptr) != 0;
        };
        require(sys::lookup(environment_, "SSL_CERT_FILE").empty() ? trust_system(context.get())
                                                                   : trust("SSL_CERT_FILE"));
        for (const char* variable : policy::extra_trust_variables)
            if (environment_.contains(variable)) trust(variable);
        SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
        client_ = context;
    }
    Tls tls = own(SSL_new(client_.get()), SSL_free);
    if (sys::IpAddress::parse(name))
        require(X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls.get()), name.c_str()));
    else
        require(!name.empty() && SSL_set1_host(tls.get(), name.c_str()) &&
                SSL_set_tlsext_host_name(tls.get(), name.c_str()));
    SSL_set_connect_state(tls.get());
    return tls;
}

} // namespace gateway
