// Digests and random names, in hexadecimal.
#ifndef FLEETPROF_HUB_HASHING_H_
#define FLEETPROF_HUB_HASHING_H_

#include <string>
#include <string_view>

namespace fleetprof::hub {

inline constexpr size_t kNameDigits = 32;

// kNameDigits that stand for `text`, and as many that nobody can guess.
std::string Fingerprint(std::string_view text);
std::string RandomName();

// HMAC with SHA-256.
std::string Signature(std::string_view key, std::string_view message);

// Takes a time that tells nothing about either.
bool IsSameSecret(std::string_view a, std::string_view b);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_HASHING_H_
