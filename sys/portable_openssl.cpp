// Linked into the portable build's programs, whose OpenSSL would otherwise read its config from a path of the
// machine that built it. On another machine anyone might make that file, and name a library in it.
#include <openssl/crypto.h>

namespace {

[[gnu::constructor]] void skip_config() { OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr); }

} // namespace
