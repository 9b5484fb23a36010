// How the secrets from a launch's environment reach its jobs, which may start after it has ended. They are
// saved, encrypted, beside the private homes. The ticket has only the file's path and its key.
//
// The file is a stored format: a header line, and then the secrets as a record, under AES-256-CTR.
#pragma once

#include "policy/model/session.hpp"
#include "sys/account.hpp"

namespace policy {

// The same secrets always go to the same file. Files that no job has been submitted with for long are
// removed.
SavedKeys save_keys(const sys::Environment& secrets, const Session& session, const sys::Account& account);
sys::Environment load_keys(const SavedKeys& saved);

} // namespace policy
