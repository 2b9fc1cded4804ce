_target_: sklearn.ensemble.RandomForestClassifier
n_estimators: 50
min_samples_leaf: 2
