#include "tuner/search/surrogate.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <cmath>
#include <numbers>

namespace hone {
namespace {

using Matrix = Eigen::MatrixXf;
using Vector = Eigen::VectorXf;

constexpr float kLengthScale = 1.25F;
constexpr float kNoiseVariance = 0.01F;

// A column for each point.
Matrix AsMatrix(PointSet points) {
  return Eigen::Map<const Matrix>(points.coordinates.data(), points.dimensions,
                                  std::ssize(points.coordinates) / points.dimensions);
}

// Matern 3/2.
Matrix Covariance(const Matrix& a, const Matrix& b) {
  Matrix squares = -2 * a.transpose() * b;
  squares.colwise() += a.colwise().squaredNorm().transpose();
  squares.rowwise() += b.colwise().squaredNorm();
  const Eigen::ArrayXXf distance =
      squares.array().max(0).sqrt() * (std::numbers::sqrt3_v<float> / kLengthScale);
  return (1 + distance) * (-distance).exp();
}

double ExpectedImprovement(double gain, double variance) {
  const double deviation = std::sqrt(std::max(variance, 1e-9));
  const double z = gain / deviation;
  return gain * std::erfc(-z / std::numbers::sqrt2) / 2 +
         deviation * std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

}  // namespace

std::vector<int> ChooseByExpectedImprovement(PointSet known, std::span<const double> scores, PointSet pool,
                                             int count) {
  const Matrix seen = AsMatrix(known);
  const Matrix unseen = AsMatrix(pool);
  Vector targets = Eigen::Map<const Eigen::VectorXd>(scores.data(), std::ssize(scores)).cast<float>();
  targets.array() -= targets.mean();
  targets /= std::max(std::sqrt(targets.squaredNorm() / static_cast<float>(targets.size())), 1e-9F);

  Matrix prior = Covariance(seen, seen);
  prior.diagonal().array() += kNoiseVariance;
  const Eigen::LLT<Matrix> factor(prior);
  Matrix explained = Covariance(seen, unseen);
  const Vector gains = (explained.transpose() * factor.solve(targets)).array() - targets.maxCoeff();
  factor.matrixL().solveInPlace(explained);
  Vector variances = 1 - explained.colwise().squaredNorm().array();

  std::vector<int> chosen;
  std::vector<bool> taken(unseen.cols());
  std::vector<Vector> believed;  // what each choice, observed at its mean, would explain
  while (std::ssize(chosen) < std::min<int64_t>(count, unseen.cols())) {
    int best = 0;
    double best_improvement = -INFINITY;
    for (int i = 0; i < unseen.cols(); ++i) {
      const double improvement = taken[i] ? -INFINITY : ExpectedImprovement(gains[i], variances[i]);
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
