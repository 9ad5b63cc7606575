#include "results/trial_scale.h"

namespace hone {

void LowerTrialScale(Database& database, const Context& context, const std::string& schedule,
                     double time_ns) {
  sql::Connection& connection = database.connection();
  const Key key = KeyOf(context.workload, context.target);
  connection.Transaction(sql::Access::kWrite, [&] {
    const int64_t id = connection.Integer(
        "SELECT id FROM contexts WHERE workload = ? AND hardware = ? AND timing = ? AND compiler = ?",
        {key.workload, key.hardware, key.timing, context.compiler});
    double stored_ns = 0;
    connection.Query(
        "SELECT time_ns FROM trials WHERE context = ? AND schedule = ? AND outcome = 'measured' "
        "ORDER BY made_at DESC LIMIT 1",
        {id, schedule}, [&](const sql::Row& row) { stored_ns = row.Real(0); });
    if (time_ns < stored_ns)
      connection.Query("UPDATE trials SET time_ns = time_ns * ? WHERE context = ?",
                       {time_ns / stored_ns, id});
  });
}

}  // namespace hone
