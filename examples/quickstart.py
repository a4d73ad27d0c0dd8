from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import conjugrad as cg

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
model = cg.MLPClassifier(random_state=0).fit(X, y)
print(f"accuracy: {model.score(X_test, y_test):.3f}")
