#include "client/discovery/kubeconfig.h"

#include <unistd.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/discovery/address.h"
#include "client/discovery/json_path.h"
#include "client/discovery/program.h"
#include "client/discovery/yaml.h"
#include "local/settings.h"
#include "local/text_file.h"

namespace fleetprof::client {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";

// A person may have to log in.
constexpr absl::Duration kTimeToLogIn = absl::Minutes(5);

std::string Variable(const char* name) {
  const char* const value = local::GetVariable(name);
  return value != nullptr ? value : "";
}

absl::Status Unusable(std::string_view why) { return absl::FailedPreconditionError(why); }

bool IsTrue(const Json& json, const char* key) {
  bool value = false;
  const std::string text = TextAt(json, {key});
  return absl::EqualsIgnoreCase(text, "on") || (absl::SimpleAtob(text, &value) && value);
}

absl::StatusOr<std::string> ReadTrimmed(const fs::path& path) {
  const absl::StatusOr<std::string> text = local::ReadTextFile(path);
  if (!text.ok()) return Unusable(absl::StrCat(text.status().message(), "."));
  return std::string(absl::StripAsciiWhitespace(*text));
}

// A cluster, a user or a context. Its relative paths start at its file's folder.
struct Entry {
  fs::path Path(const char* key) const { return folder / TextAt(json, {key}); }

  // From KEY-data, or else from the file KEY.
  absl::Status ReadPem(const std::string& key, Pem& pem) const {
    std::string data = TextAt(json, {(key + "-data").c_str()});
    std::erase_if(data, absl::ascii_isspace);
    if (!absl::Base64Unescape(data, &pem.text)) return Unusable(absl::StrCat("its ", key, "-data is not base64."));
    if (!data.empty() || TextAt(json, {key.c_str()}).empty()) return absl::OkStatus();
    const absl::StatusOr<std::string> text = ReadTrimmed(Path(key.c_str()));
    if (text.ok()) pem.text = *text + "\n";
    return text.status();
  }

  Json json;
  fs::path folder;
};

// Several files as one. The first to have an entry, or a current context, wins.
class Kubeconfig {
 public:
  absl::Status Add(const fs::path& file) {
    const absl::StatusOr<std::string> text = local::ReadTextFile(file, /*may_wait=*/true, /*max_mib=*/64);
    if (absl::IsNotFound(text.status())) return absl::OkStatus();
    if (!text.ok()) return Unusable(absl::StrCat(text.status().message(), "."));
    const absl::StatusOr<Json> json = ParseYaml(*text);
    if (!json.ok()) return Unusable(absl::StrCat("cannot read ", file.native(), ": ", json.status().message(), "."));
    if (!json->is_object() && !json->is_null()) return Unusable(absl::StrCat(file.native(), " is no kubeconfig."));
    absl::StrAppend(&files_, files_.empty() ? "" : " and ", file.native());
    if (current_context_.empty()) current_context_ = TextAt(*json, {"current-context"});
    std::error_code ignored;
    for (const std::string kind : {"cluster", "user", "context"}) {
      for (const Json& named : At(*json, {(kind + "s").c_str()})) {
        entries_.try_emplace({kind, TextAt(named, {"name"})},
                             Entry{At(named, {kind.c_str()}), fs::absolute(file, ignored).parent_path()});
      }
    }
    return absl::OkStatus();
  }

  const std::string& files() const { return files_; }
  const std::string& current_context() const { return current_context_; }

  absl::StatusOr<Entry> Find(const std::string& kind, const std::string& name) const {
    if (const auto found = entries_.find({kind, name}); found != entries_.end()) return found->second;
    return Unusable(absl::StrCat("there is no ", kind, " '", name, "' in ", files_, "."));
  }

 private:
  std::string files_;
  std::string current_context_;
  std::map<std::pair<std::string, std::string>, Entry> entries_;
};

struct Credential {
  std::string token;
  std::string certificate;
  std::string key;
  absl::Time expiry = absl::InfiniteFuture();
};

absl::StatusOr<Program> DescribePlugIn(const Entry& user, const Entry& cluster, const ClusterAccess& access) {
  const Json& exec = At(user.json, {"exec"});
  const std::string command = TextAt(exec, {"command"});
  const std::string mode = TextAt(exec, {"interactiveMode"});
  Program program{.arguments = {absl::StrContains(command, '/') ? (user.folder / command).native() : command},
                  .interactive = mode != "Never" && isatty(STDIN_FILENO) != 0};
  if (command.empty()) return Unusable("its credential plug-in has no command.");
  if (mode == "Always" && !program.interactive) return Unusable("its credential plug-in needs a terminal.");
  for (const Json& argument : At(exec, {"args"})) program.arguments.push_back(TextAt(argument, {}));
  for (const Json& pair : At(exec, {"env"})) program.variables[TextAt(pair, {"name"})] = TextAt(pair, {"value"});

  Json spec = {{"interactive", program.interactive}};
  if (IsTrue(exec, "provideClusterInfo")) {
    Json& info = spec["cluster"] = {{"server", access.server}};
    if (!access.http.ca.empty()) info["certificate-authority-data"] = absl::Base64Escape(access.http.ca.text);
    if (!access.http.server_name.empty()) info["tls-server-name"] = access.http.server_name;
    if (!access.http.verify) info["insecure-skip-tls-verify"] = true;
    if (!access.http.proxy.empty()) info["proxy-url"] = access.http.proxy;
    for (const Json& named : At(cluster.json, {"extensions"})) {
      if (TextAt(named, {"name"}) == "client.authentication.k8s.io/exec") info["config"] = At(named, {"extension"});
    }
  }
  const Json request = {{"apiVersion", TextAt(exec, {"apiVersion"})}, {"kind", "ExecCredential"}, {"spec", spec}};
  program.variables["KUBERNETES_EXEC_INFO"] = request.dump(-1, ' ', false, Json::error_handler_t::replace);
  return program;
}

absl::StatusOr<Credential> RunPlugIn(const Program& program, std::string_view install_hint, absl::Duration timeout) {
  const absl::StatusOr<std::string> output =
      RunProgram(program, program.interactive ? std::max(timeout, kTimeToLogIn) : timeout);
  if (!output.ok()) {
    const bool hint = absl::IsNotFound(output.status()) && !install_hint.empty();
    return Unusable(absl::StrCat("its credential plug-in gave no login: ", output.status().message(), ".",
                                 hint ? " " : "", hint ? absl::StripAsciiWhitespace(install_hint) : ""));
  }
  const Json status = At(ParseJson(*output), {"status"});
  Credential credential{TextAt(status, {"token"}), TextAt(status, {"clientCertificateData"}),
                        TextAt(status, {"clientKeyData"})};
  if (credential.token.empty() && credential.certificate.empty()) {
    return Unusable(absl::StrCat("its credential plug-in, ", program.arguments[0],
                                 ", printed no ExecCredential with a token or a certificate."));
  }
  if (absl::Time expiry;
      absl::ParseTime(absl::RFC3339_full, TextAt(status, {"expirationTimestamp"}), &expiry, nullptr)) {
    credential.expiry = expiry;
  }
  return credential;
}

// A plug-in may take seconds or open a browser, and a hub asks for its pods all day.
absl::StatusOr<Credential> AskPlugIn(const Entry& user, const Entry& cluster, const ClusterAccess& access,
                                     absl::Duration timeout, bool renew) {
  const absl::StatusOr<Program> program = DescribePlugIn(user, cluster, access);
  if (!program.ok()) return program.status();
  static absl::NoDestructor<std::mutex> mutex;
  static absl::NoDestructor<std::map<std::pair<decltype(Program::arguments), decltype(Program::variables)>, Credential>>
      known;
  const std::lock_guard lock(*mutex);
  const std::pair key(program->arguments, program->variables);
  const auto last = known->find(key);
  if (!renew && last != known->end() && absl::Now() + timeout < last->second.expiry) return last->second;
  absl::StatusOr<Credential> credential = RunPlugIn(*program, TextAt(user.json, {"exec", "installHint"}), timeout);
  if (credential.ok()) (*known)[key] = *credential;
  return credential;
}

absl::Status LogIn(const Entry& user, const Entry& cluster, absl::Duration timeout, bool renew, ClusterAccess& access) {
  absl::Status read = user.ReadPem("client-certificate", access.http.certificate);
  read.Update(user.ReadPem("client-key", access.http.key));
  if (!read.ok()) return read;
  absl::StatusOr<std::string> token = TextAt(user.json, {"token"});
  if (token->empty() && !TextAt(user.json, {"tokenFile"}).empty()) token = ReadTrimmed(user.Path("tokenFile"));
  if (!token.ok()) return token.status();
  // What is left of the providers that plug-ins replaced. kubectl renews it.
  if (token->empty()) token = TextAt(user.json, {"auth-provider", "config", "id-token"});
  if (token->empty() && access.http.certificate.empty() && At(user.json, {"exec"}).is_object()) {
    const absl::StatusOr<Credential> credential = AskPlugIn(user, cluster, access, timeout, renew);
    if (!credential.ok()) return credential.status();
    token = credential->token;
    access.http.certificate = {.text = credential->certificate};
    access.http.key = {.text = credential->key};
  }
  if (const std::string name = TextAt(user.json, {"username"}); token->empty() && !name.empty()) {
    const std::string both = absl::StrCat(name, ":", TextAt(user.json, {"password"}));
    access.headers.emplace_back("Authorization", "Basic " + absl::Base64Escape(both));
  }
  if (!token->empty()) {
    access.headers.emplace_back("Authorization", absl::StrCat("Bearer ", absl::StripAsciiWhitespace(*token)));
  }
  if (const std::string as = TextAt(user.json, {"as"}); !as.empty())
    access.headers.emplace_back("Impersonate-User", as);
  for (const Json& group : At(user.json, {"as-groups"}))
    access.headers.emplace_back("Impersonate-Group", TextAt(group, {}));
  return absl::OkStatus();
}

absl::StatusOr<ClusterAccess> FromContext(const Kubeconfig& config, const std::string& name, absl::Duration timeout,
                                          bool renew) {
  const absl::StatusOr<Entry> context = config.Find("context", name);
  if (!context.ok()) return context.status();
  const absl::StatusOr<Entry> cluster = config.Find("cluster", TextAt(context->json, {"cluster"}));
  if (!cluster.ok()) return cluster.status();
  const std::string user_name = TextAt(context->json, {"user"});
  const absl::StatusOr<Entry> user = user_name.empty() ? Entry() : config.Find("user", user_name);
  if (!user.ok()) return user.status();

  ClusterAccess access{.server = std::string(absl::StripSuffix(TextAt(cluster->json, {"server"}), "/")),
                       .default_namespace = TextAt(context->json, {"namespace"}),
                       .origin = absl::StrCat("context '", name, "'"),
                       .http = {.server_name = TextAt(cluster->json, {"tls-server-name"}),
                                .verify = !IsTrue(cluster->json, "insecure-skip-tls-verify"),
                                .proxy = TextAt(cluster->json, {"proxy-url"})}};
  if (access.default_namespace.empty()) access.default_namespace = "default";
  absl::Status status = access.server.empty() ? Unusable("its cluster has no server.")
                                              : cluster->ReadPem("certificate-authority", access.http.ca);
  if (!absl::StrContains(access.server, "://")) access.server.insert(0, "https://");
  // Like kubectl, we send no credential in the clear. That suits `kubectl proxy`, which adds its own.
  if (status.ok() && access.server.starts_with("https://")) status = LogIn(*user, *cluster, timeout, renew, access);
  if (!status.ok()) return Unusable(absl::StrCat("cannot use ", access.origin, ": ", status.message()));
  return access;
}

absl::StatusOr<ClusterAccess> FromServiceAccount(const std::string& host) {
  const fs::path folder = kServiceAccount;
  const absl::StatusOr<std::string> token = ReadTrimmed(folder / "token");
  if (!token.ok()) {
    return Unusable(absl::StrCat(token.status().message(), " Set automountServiceAccountToken for this pod."));
  }
  const int port = ParsePort(Variable("KUBERNETES_SERVICE_PORT"));
  return ClusterAccess{.server = "https://" + AddressEndpoint(host, port != 0 ? port : 443).name,
                       .default_namespace = ReadTrimmed(folder / "namespace").value_or("default"),
                       .origin = "this pod's service account",
                       .http = {.ca = {.file = folder / "ca.crt"}},
                       .headers = {{"Authorization", "Bearer " + *token}}};
}

}  // namespace

absl::StatusOr<ClusterAccess> FindCluster(absl::Duration timeout, bool renew) {
  const std::string named = Variable("KUBECONFIG");
  const std::vector<std::string> files = named.empty()
                                             ? std::vector{Variable("HOME") + "/.kube/config"}
                                             : std::vector<std::string>(absl::StrSplit(named, ':', absl::SkipEmpty()));
  Kubeconfig config;
  for (const std::string& file : files) {
    if (absl::Status added = config.Add(file); !added.ok()) return added;
  }
  std::string context = Variable("FLEETPROF_KUBE_CONTEXT");
  if (context.empty()) context = config.current_context();
  if (!context.empty() && !config.files().empty()) return FromContext(config, context, timeout, renew);
  const std::string host = Variable("KUBERNETES_SERVICE_HOST");
  if (context.empty() && !host.empty()) return FromServiceAccount(host);
  if (!config.files().empty()) {
    return Unusable(absl::StrCat("there is no current context in ", config.files(),
                                 ". Run `kubectl config use-context`, or set FLEETPROF_KUBE_CONTEXT."));
  }
  return Unusable(absl::StrCat("there is no kubeconfig at ", named.empty() ? files.front() : named,
                               ". Set KUBECONFIG, or run this in a pod."));
}

}  // namespace fleetprof::client
