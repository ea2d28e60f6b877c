// fleetprof certs: makes an authority, certificates and a token for trying out TLS.
#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "cli/agent_commands.h"
#include "cli/authority.h"
#include "client/store/store.h"

namespace fleetprof::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kAuthorityDays = 3650;

struct File {
  std::string name;
  std::string content;
  bool is_secret = true;
  std::string_view use;
};

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

absl::StatusOr<local::KeyPair> ReadAuthority(const fs::path& folder) {
  const std::string chain_file = folder / "ca.pem";
  const std::string key_file = folder / "ca-key.pem";
  absl::StatusOr<local::KeyPair> pair = local::ReadKeyPair(chain_file, key_file, /*may_wait=*/false);
  const absl::Status status = pair.ok() ? local::CheckKeyPair(*pair, chain_file, key_file) : pair.status();
  if (status.ok()) return pair;
  return absl::FailedPreconditionError(
      absl::StrCat("--renew needs ca.pem and ca-key.pem in ", folder.native(), ": ", status.message()));
}

// A renewal that names nobody keeps the old file's names, since its peers check them.
std::vector<std::string> ChooseNames(const Arguments& arguments, std::string_view option, const fs::path& old,
                                     std::vector<std::string> given) {
  if (!arguments.Has("--renew") || arguments.Has(option)) return given;
  const absl::StatusOr<local::KeyPair> pair = local::ReadKeyPair(old, old, /*may_wait=*/false);
  std::vector<std::string> kept = NamesOf(pair.ok() ? pair->chain : "");
  return kept.empty() ? given : kept;
}

absl::StatusOr<std::vector<File>> MakeFiles(const Arguments& arguments, const fs::path& folder, int days) {
  const bool renew = arguments.Has("--renew");
  const absl::StatusOr<local::KeyPair> authority =
      renew ? ReadAuthority(folder) : Issue(Role::kAuthority, {}, kAuthorityDays, nullptr);
  if (!authority.ok()) return authority.status();
  std::vector<std::string> names = {"fleetprof-agent", "localhost", "127.0.0.1", "::1"};
  for (const std::string& name : arguments.All("--name")) names.push_back(name);
  const absl::StatusOr<local::KeyPair> agent =
      Issue(Role::kAgent, ChooseNames(arguments, "--name", folder / "agent.pem", names), days, &*authority);
  if (!agent.ok()) return agent.status();
  names = ChooseNames(arguments, "--client-name", folder / "client.pem",
                      {arguments.Get("--client-name", "fleetprof-client")});
  const absl::StatusOr<local::KeyPair> client = Issue(Role::kClient, names, days, &*authority);
  if (!client.ok()) return client.status();
  const absl::StatusOr<std::string> token = NewToken();
  if (!token.ok()) return token.status();

  // A key is in one file with its certificate, so that one rename renews both.
  std::vector<File> files = {{"agent.pem", agent->chain + agent->key, true, "an agent's certificate and key"},
                             {"client.pem", client->chain + client->key, true, "a client's certificate and key"}};
  if (renew) return files;
  files.push_back({"token", *token + "\n", true, "a token, for both sides"});
  files.push_back({"ca.pem", authority->chain, false, "the authority, for both sides to trust"});
  files.push_back({"ca-key.pem", authority->key, true, "its key, which only --renew needs"});
  return files;
}

absl::Status Save(const std::vector<File>& files, const fs::path& folder, bool replace) {
  for (const File& file : files) {
    if (replace || !Exists(folder / file.name)) continue;
    return absl::AlreadyExistsError(absl::StrCat((folder / file.name).native(),
                                                 " exists. Choose another folder, or issue "
                                                 "new certificates from its authority with --renew"));
  }
  const absl::StatusOr<std::shared_ptr<client::Store>> store = client::OpenStore(folder.native());
  if (!store.ok()) return store.status();
  for (const File& file : files) {
    umask(file.is_secret ? 077 : 022);
    absl::Status saved =
        replace ? (*store)->Replace(file.name, file.content) : (*store)->Create(file.name, file.content);
    if (!saved.ok()) return saved;
  }
  return absl::OkStatus();
}

int Certs(const Arguments& arguments) {
  const fs::path folder = arguments.Get("DIR");
  if (folder.empty() || client::IsRemote(folder.native())) return UsageError("certs", "DIR must be a folder");
  int days = 0;
  if (!absl::SimpleAtoi(arguments.Get("--days", "90"), &days) || days < 1 || days > kAuthorityDays) {
    return UsageError("certs", absl::StrCat("--days takes a whole number from 1 to ", kAuthorityDays));
  }
  const absl::StatusOr<std::vector<File>> files = MakeFiles(arguments, folder, days);
  if (absl::IsInvalidArgument(files.status())) return UsageError("certs", files.status().message());
  if (!files.ok()) return Fail(files.status());
  if (const absl::Status saved = Save(*files, folder, arguments.Has("--renew")); !saved.ok()) return Fail(saved);

  Table table;
  for (const File& file : *files) table.AddRow({(folder / file.name).native(), std::string(file.use)});
  Print(absl::StrCat("The certificates are good for ", FormatCount(days, "day"), ".\n", table.Render("  ")));
  if (arguments.Has("--renew")) return kExitDone;
  const auto with = [&](std::string_view own) {
    return absl::StrCat("--tls-cert ", ShellWord((folder / own).native()), " --tls-ca ",
                        ShellWord((folder / "ca.pem").native()));
  };
  PrintLine("");
  PrintLine("Next:");
  PrintLine("  fleetprof run --listen 0.0.0.0:9012 " + with("agent.pem") + " -- COMMAND");
  PrintLine("  fleetprof list HOST:9012 " + with("client.pem") + " --tls-server-name fleetprof-agent");
  return kExitDone;
}

}  // namespace

Command CertsCommand() {
  return {
      .name = "certs",
      .summary = "Make a test authority, certificates and a token",
      .details =
          "The agent's certificate names fleetprof-agent, localhost and the loopback addresses. In production, use\n"
          "your own authority. docs/security.md has the rest.\n",
      .examples = {"fleetprof certs tls", "fleetprof certs tls --renew --name '*.gpu.internal'"},
      .options =
          {{.name = "DIR", .help = "Where to put the files; created if need be", .required = true},
           {.name = "--name", .value = "NAME", .help = "A further name or address of the agents", .repeated = true},
           {"--client-name", "NAME", "The client's name (default fleetprof-client)"},
           {"--days", "N", "How long the two certificates last (default 90)"},
           {"--renew", "", "Replace the two certificates, and keep their names and DIR's authority and token"}},
      .run = Certs};
}

}  // namespace fleetprof::cli
