// The translation of #PBS and #BSUB lines into sbatch's options, as sbatch makes it. The real one is told to
// ignore those lines, so the result is checked like any directive.
#pragma once

#include "chaperon/options/options.hpp"

namespace chaperon {

struct Translation {
    sys::Strings words;
    std::string umask;
};

// EARLIER has the #SBATCH lines, to some of whose lists PBS adds.
Translation translate_pbs(const sys::Strings& words, const Options& earlier);
Translation translate_bsub(sys::Strings words);

} // namespace chaperon
