// Some agents keep a project's conversations in a directory that they name after its path.
#pragma once

#include "host/host.hpp"
#include "policy/config/layer.hpp"
#include "policy/model/session.hpp"

namespace policy {

// Fills in {project:dashed} and the like in a profile's LAYER, for a launch in DIRECTORY. If another project
// has the same name, it removes those paths instead, with a warning.
void name_conversations(Layer& layer, const host::Host& host, const Session& session,
                        const std::string& directory, sys::Strings& warnings);

} // namespace policy
