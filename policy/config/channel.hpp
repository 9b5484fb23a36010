// Reading the [channel] section.
#pragma once

#include "policy/config/layer.hpp"
#include "policy/model/channel.hpp"

namespace policy {

Channel read_channel(const Section& section, const Context& context);

} // namespace policy
