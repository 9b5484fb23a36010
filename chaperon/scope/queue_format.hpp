// The rewriting of squeue's formats. squeue cuts a field to its width before we could unmask it. So it is
// asked to print such fields whole, between marks, and they are cut here.
#pragma once

#include "chaperon/scope/unmask.hpp"

namespace chaperon {

class QueueFormat {
public:
    // The values for --format and --Format.
    std::string rewrite_letters(const std::string& format);
    std::string rewrite_names(const std::string& format);

    [[nodiscard]] std::string finish(const std::string& output, const Scope& scope, FileStyle style) const;

private:
    struct Column {
        Field field;
        size_t width;
        bool right;
    };
    std::string open(Field field, std::string_view size);
    static std::string finish_all(const std::string& output, const Scope& scope, const FileStyle& style);

    std::string mark_ = slurm::fresh_mark();
    std::vector<Column> columns_;
    bool everything_ = false;
};

} // namespace chaperon
