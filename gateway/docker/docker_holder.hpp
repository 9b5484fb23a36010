// The gateway's handle on a holder; see policy/wire/holder.hpp. The holder ends with it.
#pragma once

#include "gateway/docker/docker_engine.hpp"
#include "gateway/gateway.hpp"

namespace gateway::docker {

class Holder {
public:
    explicit Holder(Gateway& gateway) : gateway_(gateway) {}
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder();

    // Only one that STAGES binds gets the right to mount.
    Task<> start(Engine& engine, std::string host_name, bool stages);
    // Gives its network namespace an address, and the gateway as its only way out.
    void capture();

    std::string id;
    std::string network_namespace; // as /proc names it
    std::optional<sys::IpAddress> address;
    std::shared_ptr<Inside> inside = std::make_shared<Inside>();

private:
    Task<std::string> empty_image(Engine& engine);

    Gateway& gateway_;
    std::vector<sys::Fd> listeners_;
};

} // namespace gateway::docker
