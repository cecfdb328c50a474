import numpy as np
from sklearn.base import BaseEstimator
from ._columns.reading import *
from ._columns.encoding import Columns
from ._columns.repeats import *
from ._inference.chain import Model
from ._inference.covariance import Structure
from ._inference.hyperparameters import Hyperprior
from ._inference.schedule import plan
from ._restarts import *
from ._predictive.ensemble import Ensemble
class PYDTDensity(BaseEstimator):
    def __init__(self,theta=None,alpha=None,c=None,covariance_type="auto",warp="auto",binary_features=None,algorithm="mcmc",max_iter="auto",n_trees="auto",n_init="auto",n_jobs=None,random_state=None,verbose=0):
        for k,v in list(locals().items()):
            if k!='self': setattr(self,k,v)
    def fit(self,X):
        t,self.names=read_table(self,X,fitting=True)
        ct=self.covariance_type
        self.cols=c=Columns.learn(t,self.names,binary_mask(self.binary_features,None,t.shape[1]),ct=="spherical")
        self.v=v=c.encode(t,self.names); k=len(c.continuous)
        m=Model(Hyperprior(self.theta,self.alpha,self.c),Structure(k if ct in("auto","full") else 0,ct=="spherical"),k,self.warp is not None and k>0 and ct!="spherical")
        leaves=copied_rows(v,c.step,equal_rows(v))
        self.r=run_restarts(Problem(m,c,v,leaves),plan(len(leaves.first),self.algorithm=="em",self.max_iter,self.n_trees,self.n_init),np.random.default_rng(self.random_state),self.n_jobs,self.verbose)
        self.e=Ensemble([m for r in self.r for m in r.members],self.n_jobs)
        self.trees_=[t for r in self.r for t in r.trees]
        return self
    def score_samples(self,X): 
        X=np.asarray(X,float); return self.e.log_density(self.cols.encode(X,self.names))+self.cols.log_factor(X)
    def score(self,X): return self.score_samples(X).mean()
    def impute(self,X): return np.where(np.isnan(X),self.cols.decode(self.e.expect(self.cols.encode(X,self.names))),X)
