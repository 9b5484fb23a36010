// The files, sockets and processes that `verify` makes outside the sandbox, for its probes to try.
#pragma once

#include "slurm/site.hpp"
#include "sys/environment.hpp"

#include <sys/types.h>

namespace launcher {

struct Probe {
    std::string claim;
    std::string protection; // its row in the table of backends
    std::string attempt;    // KIND:TARGET, for the prober
    bool in_jobs = false;   // it makes sense on another host
};

class Canaries {
public:
    // The project is made in BASE.
    void plant(const std::string& base, const std::string& home, const slurm::Site& site);
    Canaries() = default;
    Canaries(const Canaries&) = delete;
    Canaries& operator=(const Canaries&) = delete;
    ~Canaries();

    std::string name, project;
    sys::Environment environment; // for a launch
    std::vector<Probe> probes;

private:
    std::string file(const std::string& path);
    void plant_listeners();

    sys::Strings made_;
    pid_t listener_ = 0;
    int segment_ = -1;
};

} // namespace launcher
