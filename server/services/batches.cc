#include "server/services/batches.h"

#include "server/services/best_calls.h"

namespace hone {
namespace {

// A stock client takes 4 MiB, and a reply adds a few bytes to each result.
constexpr size_t kMostPageBytes = (4 << 20) - (64 << 10);

// A page's token is the position of its first request.
int first_of_page(const v1::BatchGetBestRequest& batch) {
  if (batch.page_size() < 0) reject("page_size={} must not be negative", batch.page_size());
  if (batch.page_token().empty()) return 0;
  if (batch.page_size() == 0) reject("a page token needs a page_size");
  const int64_t first = parse_integer(batch.page_token()).value_or(0);
  if (first < 1 || first >= batch.requests_size())
    reject("the page token '{}' is not one for these requests", printable(batch.page_token()));
  return static_cast<int>(first);
}

v1::BatchGetBestResponse::Result result_for(ServerState& server,
                                            const v1::GetBestRequest& request) {
  v1::BatchGetBestResponse::Result result;
  try {
    *result.mutable_best() = best_for(server, query_of(server, request), request.with_program());
  } catch (const Error& error) {
    result.set_error(error.what());
  }
  return result;
}

}  // namespace

void answer_batch(ServerState& server, const grpc::ServerContext& context,
                  const v1::BatchGetBestRequest& batch, v1::BatchGetBestResponse& reply) {
  if (batch.requests_size() > kMaxBatch)
    reject("a batch of {} is over the limit of {}", batch.requests_size(), kMaxBatch);
  const bool is_paged = batch.page_size() > 0;
  size_t bytes = 0;
  int next = first_of_page(batch);
  for (; next < batch.requests_size(); ++next) {
    if (context.IsCancelled()) return;
    if (is_paged && reply.results_size() == batch.page_size()) break;
    v1::BatchGetBestResponse::Result result = result_for(server, batch.requests(next));
    bytes += result.ByteSizeLong();
    if (is_paged && bytes > kMostPageBytes && reply.results_size() > 0) break;
    *reply.add_results() = std::move(result);
  }
  if (next < batch.requests_size()) reply.set_next_page_token(std::to_string(next));
}

}  // namespace hone
