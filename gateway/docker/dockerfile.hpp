// A Dockerfile, read and written anew. The engine would fetch whatever one names, and has flags that mount
// the host's files or join its network. So it gets only instructions that we know, in a form that has one
// reading.
#pragma once

#include "sys/text.hpp"

#include <map>

namespace gateway::docker {

inline constexpr size_t max_dockerfile_size = 1U << 20;

class Dockerfile {
public:
    // With the build's ARGUMENTS, and up to the stage named TARGET if there is one. Throws with the line's
    // number.
    Dockerfile(std::string_view text, std::map<std::string, std::string> arguments,
               const std::string& target);

    // Those that it builds on or copies from.
    [[nodiscard]] sys::Strings images() const;
    struct Base {
        std::string id;
        sys::Strings shell = {}; // empty for the usual one
    };
    // With the ids of the BASES in the place of those. Each stage first gets the LABEL, which keeps the
    // engine's cache of this session's steps apart from all others.
    [[nodiscard]] std::string text(const std::map<std::string, Base>& bases, const std::string& label) const;

private:
    struct Line {
        std::string start, image = {}, end = {};
        bool starts_stage = false;
        bool needs_shell = false; // `end` is a command for the shell of `image`
    };
    struct Stage {
        std::string name, image;
        sys::Strings shell; // empty for that of the image
    };

    void add(const std::string& keyword, const std::string& rest);
    void add_from(const std::string& rest);
    void add_copy(const std::string& keyword, std::string rest);
    void add_global_arguments(const std::string& rest);
    [[nodiscard]] std::string expanded(std::string_view word) const;
    // Its index; none if no earlier stage has the name.
    [[nodiscard]] std::optional<size_t> stage_named(const std::string& name) const;

    std::map<std::string, std::string> arguments_, globals_;
    std::vector<Line> lines_;
    std::vector<Stage> stages_;
};

} // namespace gateway::docker
