/* Each of the agent's libraries exports only its C entry points. */
{
  global: fleetprof_*;
  local: *;
};
