#include "policy/wire/saved_keys.hpp"

#include "host/ticket_key.hpp"
#include "policy/model/store.hpp"
#include "sys/clock.hpp"
#include "sys/directory.hpp"
#include "sys/record.hpp"

#include <memory>

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

namespace policy {
namespace {

constexpr std::string_view header = "agent-sandbox keys 1\n";
constexpr size_t key_size = 32, max_file_size = 1U << 20;
constexpr long seconds_kept = 90L * 86'400;

const unsigned char* bytes_of(std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
}

std::string hash_of(const std::string& text) {
    std::string hash(key_size, '\0');
    if (EVP_Digest(text.data(), text.size(), reinterpret_cast<unsigned char*>(hash.data()), nullptr,
                   EVP_sha256(), nullptr) != 1)
        sys::fail("cannot compute a hash");
    return hash;
}

// It also decrypts. A key is made from its text and serves no other, so it needs no nonce.
std::string encrypted(std::string_view text, const std::string& key) {
    const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> cipher(EVP_CIPHER_CTX_new(),
                                                                                 EVP_CIPHER_CTX_free);
    const std::array<unsigned char, 16> nonce{};
    std::string result(text.size(), '\0');
    int size = 0;
    if (key.size() != key_size ||
        EVP_EncryptInit(cipher.get(), EVP_aes_256_ctr(), bytes_of(key), nonce.data()) != 1 ||
        EVP_EncryptUpdate(cipher.get(), reinterpret_cast<unsigned char*>(result.data()), &size,
                          bytes_of(text), static_cast<int>(text.size())) != 1)
        sys::fail("cannot run the cipher");
    return result;
}

void remove_old(int directory) {
    for (const auto& name : sys::names_in(directory))
        if (const auto status = sys::status_in(directory, name);
            status && std::cmp_less(status->st_mtime + seconds_kept, sys::seconds_now()))
            unlinkat(directory, name.c_str(), 0);
}

} // namespace

SavedKeys save_keys(const sys::Environment& secrets, const Session& session, const sys::Account& account) {
    const std::string text = sys::encode(secrets);
    // With the user's own key in it, a ticket is no means to test guesses.
    const std::string own = host::own_ticket_key(account);
    const std::string key = hash_of((own.empty() ? sys::random_token() + sys::random_token() : own) + text);
    const std::string stores = stores_under(store_base(session), account);
    const sys::Fd directory = sys::make_exact(sys::open_private_directory(stores).get(), "/keys");
    const std::string name = sys::to_hex(hash_of(key));
    if (utimensat(directory.get(), name.c_str(), nullptr, 0) < 0) {
        remove_old(directory.get());
        sys::replace_file(directory.get(), name, sys::cat(header, encrypted(text, key)));
    }
    return {sys::cat(stores, "/keys/", name), key};
}

sys::Environment load_keys(const SavedKeys& saved) {
    if (saved.file.empty()) sys::fail("it comes from the launch's environment, and was not saved for jobs");
    sys::list_directory(sys::parent(saved.file)); // so that an NFS client forgets that the file was missing
    const std::string text = sys::read_file(saved.file, max_file_size);
    if (!text.starts_with(header)) sys::fail(saved.file, " is damaged, or comes from a newer agent-sandbox");
    // A job may submit another, and so on for longer than the file would be kept.
    utimensat(AT_FDCWD, saved.file.c_str(), nullptr, 0);
    return sys::decode<sys::Environment>(encrypted(std::string_view(text).substr(header.size()), saved.key));
}

} // namespace policy
