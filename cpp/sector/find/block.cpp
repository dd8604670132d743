#include "sector/find/block.hpp"

#include "sector/find/tables.hpp"

namespace simulator::sector::find {
namespace {

// Enough for a quadruple excitation with two controls.
constexpr int kMaxAxes = 9;

bool mixes(const Matrix2& m, double error) { return !within(m[1], error) || !within(m[2], error); }

bool is_zero(const Matrix2& m, double error) {
  return std::ranges::all_of(m, [&](Complex entry) { return within(entry, error); });
}

}  // namespace

Block::Block(const Factor& first) : flip_(first.flip), mask_(first.mask), value_(first.value) {
  if (flip_) {
    axes_ = flip_ & (flip_ - 1);
    first.all_terms([&](const Term& term) { return sign_ = term.z & ~flip_, !term.x; });
    return;
  }
  first.for_each_term([&](const Term& term) {
    if (count(term.z) > count(sign_)) sign_ = term.z;
  });
  first.for_each_term([&](const Term& term) {
    axes_ |= std::min(term.z & ~axes_, (term.z ^ sign_) & ~axes_,
                      [](Mask a, Mask b) { return count(a) < count(b); });
  });
  sign_ &= ~axes_;
}

Mask Block::axes_for(const Factor& factor) const {
  Mask axes = axes_;
  if (!flip_) return axes;
  factor.for_each_term([&](const Term& term) { axes |= (term.z ^ (term.x ? sign_ : 0)) & ~flip_; });
  return axes;
}

bool Block::multiply(const Factor& factor) {
  const Mask axes = axes_for(factor);
  if (count(axes) > kMaxAxes) return false;
  if (axes != axes_) widen(axes);
  if (!factor.unitary.empty()) {
    Matrices next = evaluate(factor.unitary);
    for (Mask i = 0; i < matrices_.size(); ++i) next[i] = product(next[i], matrices_[i]);
    matrices_ = std::move(next);
    ++factors_;
  } else if (matrices_.empty()) {
    matrices_.assign(bit(count(axes_)), kIdentity);
  }
  for (const auto& [derivative, sum] : factor.generators) {
    Matrices own = evaluate(sum);
    for (Mask i = 0; i < own.size(); ++i) {
      own[i] = product(adjoint(matrices_[i]), product(own[i], matrices_[i]));
    }
    slopes_.push_back({derivative, factor.place, std::move(own)});
  }
  return true;
}

void Block::widen(Mask axes) {
  const Mask old = extract(axes_, axes), signs = extract(sign_, axes);
  const auto spread = [&](Matrices& matrices) {
    Matrices wider(bit(count(axes)));
    for (Mask i = 0; i < wider.size(); ++i) {
      Matrix2& m = wider[i] = matrices[extract(i, old)];
      if (odd(i & signs)) m[1] = -m[1], m[2] = -m[2];
    }
    matrices = std::move(wider);
  };
  if (!matrices_.empty()) spread(matrices_);
  for (Slope& slope : slopes_) spread(slope.matrices);
  axes_ = axes, sign_ &= ~axes;
}

Block::Matrices Block::evaluate(const PauliSum& sum) const {
  Matrices matrices(bit(count(axes_)));
  for (const Term& term : sum) {
    const Mask signs = extract(term.z, axes_);
    const bool differs = flip_ ? odd(term.z & flip_) : (term.z & sign_) != 0;
    const Complex both[] = {term.coefficient, -term.coefficient};
    for (Mask i = 0; i < matrices.size(); ++i) {
      matrices[i][term.x ? 2 : 0] += both[odd(i & signs)];
      matrices[i][term.x ? 1 : 3] += both[odd(i & signs) != differs];
    }
  }
  return matrices;
}

bool Block::conserves(Mask flipped) const {
  for (Mask i = 0; i < matrices_.size(); ++i) {
    if (mixes(matrices_[i], error()) && !is_balanced(deposit(i, axes_) ^ flipped)) return false;
  }
  return true;
}

bool Block::leaks(const Slope& slope) const {
  for (Mask i = 0; i < matrices_.size(); ++i) {
    if (mixes(slope.matrices[i], kGeneratorError) && !is_balanced(deposit(i, axes_))) return true;
  }
  return false;
}

bool Block::only_leaks() const {
  return std::ranges::none_of(matrices_, [&](const Matrix2& m) { return mixes(m, error()); }) &&
         std::ranges::any_of(slopes_, [&](const Slope& slope) { return leaks(slope); });
}

void Block::write(OpWriter& writer) {
  for (Slope& slope : slopes_) {
    if (leaks(slope)) writer.note_leak(slope.place);
    for (Mask i = 0; i < matrices_.size(); ++i) {
      Matrix2& own = slope.matrices[i];
      if (is_zero(own, kGeneratorError)) continue;
      own = product(matrices_[i], product(own, adjoint(matrices_[i])));
    }
  }
  if (!mask_) remove_global_phase(writer);
  const Mask idle = idle_axes(), skipped = extract(idle, axes_);
  for (Mask i = 0; i < matrices_.size(); ++i) {
    if (!(i & skipped)) write_setting(i, axes_ & ~idle, writer);
  }
}

// Makes sure that some states need no op. The first setting mixes nothing, so it can serve.
void Block::remove_global_phase(OpWriter& writer) {
  const auto has_entry = [](const Matrices& matrices, Complex entry, double error) {
    return std::ranges::any_of(matrices, [&](const Matrix2& m) {
      return !mixes(m, error) && (within(m[0] - entry, error) || within(m[3] - entry, error));
    });
  };
  if (!has_entry(matrices_, 1, error())) {
    const Complex phase = renormalised(matrices_[0][0]);
    writer.multiply(phase);
    for (Matrix2& m : matrices_) {
      for (Complex& entry : m) entry *= std::conj(phase);
    }
  }
  for (Slope& slope : slopes_) {
    if (has_entry(slope.matrices, 0, kGeneratorError)) continue;
    const Complex shift = slope.matrices[0][0];
    for (Matrix2& m : slope.matrices) m[0] -= shift, m[3] -= shift;
  }
}

// The controls that nothing depends on, since the factors that had them have cancelled.
Mask Block::idle_axes() const {
  Mask idle = 0;
  for_each_bit(axes_ & ~flip_, [&](int wire) {
    const Mask step = extract(bit(wire), axes_);
    const auto ignores = [&](const Matrices& matrices, double error) {
      for (Mask i = 0; i < matrices.size(); ++i) {
        for (int entry = 0; entry < 4; ++entry) {
          if (!within(matrices[i][entry] - matrices[i ^ step][entry], error)) return false;
        }
      }
      return true;
    };
    const auto slope_ignores = [&](const Slope& own) {
      return ignores(own.matrices, kGeneratorError);
    };
    if (ignores(matrices_, error()) && std::ranges::all_of(slopes_, slope_ignores))
      idle |= bit(wire);
  });
  return idle;
}

void Block::write_setting(Mask setting, Mask axes, OpWriter& writer) const {
  const Matrix2& m = matrices_[setting];
  const Mask mask = mask_ | axes | flip_, value = value_ | deposit(setting, axes_);
  // The generators that are not zero, after a map of their matrices.
  const auto generators = [&](auto part_of) {
    std::vector<Generator> parts;
    for (const Slope& slope : slopes_) {
      const Matrix2 part = part_of(slope.matrices[setting]);
      if (!is_zero(part, kGeneratorError)) parts.push_back({0, slope.derivative, part});
    }
    return parts;
  };
  if (!flip_) {
    writer.add_phase({0, mask, value, sign_, m}, generators(std::identity()), error());
  } else if (mixes(m, error())) {
    writer.add_pair({flip_, mask, value, sign_, m}, generators(std::identity()));
  } else {
    for (const int entry : {0, 3}) {
      const auto phase = [&](const Matrix2& a) { return Matrix2{a[entry], 0, 0, a[entry]}; };
      writer.add_phase({0, mask, entry ? value ^ flip_ : value, 0, phase(m)}, generators(phase),
                       error());
    }
    if (!is_balanced(value)) return;
    const auto parts = generators([](const Matrix2& a) { return Matrix2{0, a[1], a[2], 0}; });
    if (!parts.empty()) writer.add_pair({flip_, mask, value, sign_, kIdentity}, parts);
  }
}

}  // namespace simulator::sector::find
