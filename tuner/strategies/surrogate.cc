#include "tuner/strategies/surrogate.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <cmath>
#include <numbers>

namespace hone {
namespace {

using Matrix = Eigen::MatrixXf;
using Vector = Eigen::VectorXf;

constexpr float kLengthScale = 1.8F;
constexpr float kTrendVariance = 0.33F;
constexpr float kNoiseVariance = 0.035F;

// The weights have a log-normal prior, and are learned by gradient steps.
constexpr float kWeightSpread = 0.6F;
constexpr float kLearningRate = 0.1F;
constexpr float kLongestStep = 0.3F;
constexpr int kLearningSteps = 2;
constexpr Eigen::Index kLeastTeachers = 10;
constexpr Eigen::Index kMostTeachers = 64;

// In standard deviations of the scores.
struct Temper {
  float optimism;  // of the mean, far from known points
  float doubt;     // a factor on the predicted deviation
  float margin;    // the least improvement that counts
};

Temper TemperFor(Aim aim) {
  if (aim == Aim::kExplore) return {0.6F, 1.75F, 0.23F};
  return {0, aim == Aim::kImprove ? 1.0F : 0.0F, 0};
}

Eigen::ArrayXXf Distances(const Matrix& a, const Matrix& b) {
  Matrix squares = -2 * a.transpose() * b;
  squares.colwise() += a.colwise().squaredNorm().transpose();
  squares.rowwise() += b.colwise().squaredNorm();
  return (3 * squares.array().max(0)).sqrt();
}

// Matern 3/2, and a linear trend.
Matrix Covariance(const Matrix& a, const Matrix& b) {
  const Eigen::ArrayXXf distances = Distances(a, b);
  Matrix covariance = (1 + distances) * (-distances).exp();
  covariance.noalias() += kTrendVariance * a.transpose() * b;
  return covariance;
}

Eigen::LLT<Matrix> Factorize(const Matrix& points) {
  Matrix covariance = Covariance(points, points);
  covariance.diagonal().array() += kNoiseVariance;
  return Eigen::LLT<Matrix>(covariance);
}

Vector Standardized(Vector scores) {
  scores.array() -= scores.mean();
  return scores / std::max(std::sqrt(scores.squaredNorm() / static_cast<float>(scores.size())), 1e-9F);
}

// Of the log likelihood, with the signal's variance at its most likely, by the log weights.
Vector Gradient(const Matrix& points, const Vector& targets) {
  const Eigen::Index count = targets.size();
  const Matrix inverse = Factorize(points).solve(Matrix::Identity(count, count));
  const Vector pull = inverse * targets;
  const float variance = std::max(targets.dot(pull) / static_cast<float>(count), 1e-6F);
  const Matrix pairs =
      (pull * pull.transpose() / variance - inverse).array() * 3 * (-Distances(points, points)).exp();
  return (points * pairs).cwiseProduct(points).rowwise().sum() - points.cwiseAbs2() * pairs.rowwise().sum();
}

double ExpectedImprovement(double gain, double deviation) {
  if (deviation <= 0) return gain;
  const double z = gain / deviation;
  return gain * std::erfc(-z / std::numbers::sqrt2) / 2 +
         deviation * std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

}  // namespace

std::vector<int> Surrogate::Choose(std::span<const float> known, std::span<const double> scores,
                                   std::span<const float> pool, int count, Aim aim) {
  Eigen::Map<Vector> log_weights(log_weights_.data(), std::ssize(log_weights_));
  // A column for each point.
  const auto weighted = [&](std::span<const float> points) -> Matrix {
    return (log_weights.array().exp() / kLengthScale).matrix().asDiagonal() *
           Eigen::Map<const Matrix>(points.data(), log_weights.size(),
                                    std::ssize(points) / log_weights.size());
  };
  Vector targets =
      Standardized(Eigen::Map<const Eigen::VectorXd>(scores.data(), std::ssize(scores)).cast<float>());
  // Evenly spaced among the known points.
  const auto teachers = Eigen::seq(0, Eigen::last, (targets.size() + kMostTeachers - 1) / kMostTeachers);
  for (int step = 0; step < kLearningSteps && targets.size() >= kLeastTeachers; ++step) {
    const Vector gradient = Gradient(weighted(known)(Eigen::all, teachers), Standardized(targets(teachers))) -
                            log_weights / (kWeightSpread * kWeightSpread);
    log_weights += (kLearningRate * gradient).cwiseMax(-kLongestStep).cwiseMin(kLongestStep);
  }

  const Temper temper = TemperFor(aim);
  const Matrix seen = weighted(known);
  const Matrix unseen = weighted(pool);
  targets.array() -= temper.optimism;
  const Eigen::LLT<Matrix> factor = Factorize(seen);
  const Vector pull = factor.solve(targets);
  const float scale =
      temper.doubt * std::sqrt(std::max(targets.dot(pull), 0.0F) / static_cast<float>(targets.size()));
  Matrix explained = Covariance(seen, unseen);
  const Vector gains = (explained.transpose() * pull).array() - targets.maxCoeff() - temper.margin;
  factor.matrixL().solveInPlace(explained);
  Vector variances =
      1 + kTrendVariance * unseen.colwise().squaredNorm().array() - explained.colwise().squaredNorm().array();

  std::vector<int> chosen;
  std::vector<bool> taken(unseen.cols());
  std::vector<Vector> believed;  // what each choice, observed at its mean, would explain
  while (std::ssize(chosen) < std::min<int64_t>(count, unseen.cols())) {
    int best = 0;
    double best_improvement = -INFINITY;
    for (int i = 0; i < unseen.cols(); ++i) {
      const double improvement =
          taken[i] ? -INFINITY
                   : ExpectedImprovement(gains[i], scale * std::sqrt(std::max(variances[i], 1e-9F)));
      if (improvement > best_improvement) best = i;
      best_improvement = std::max(best_improvement, improvement);
    }
    chosen.push_back(best);
    taken[best] = true;
    Vector shared = Covariance(unseen, unseen.col(best)) - explained.transpose() * explained.col(best);
    for (const Vector& earlier : believed) shared -= earlier * earlier[best];
    believed.emplace_back(shared / std::sqrt(std::max(variances[best], 0.0F) + kNoiseVariance));
    variances -= believed.back().cwiseAbs2();
  }
  return chosen;
}

}  // namespace hone
